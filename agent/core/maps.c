#include "core/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/service_wait.h"
#include "core/sys.h"
#include "core/text.h"

/* The shortest that a line's parts can be: "0-1000" from qemu, "r-xp 00000000 00:00 0", and
 * that device with the space before it. */
#define LEAST_RANGE 6
#define LEAST_REST 21
#define LEAST_DEVICE 6

struct reader {
	maps_visitor *visit;
	void *arg;
	enum maps_kind kind;
	uintptr_t header, header_inode, private_header;
	size_t lines;
};

/* Returns what follows the next space, or `end`. */
static const char *after_space(const char *at, const char *end)
{
	while (at < end && *at++ != ' ')
		continue;
	return at;
}

static bool parse_line(const char *line, const char *end, struct reader *reader)
{
	const char *const permissions = after_space(line + LEAST_RANGE, end), *at;

	if (end - permissions < LEAST_REST)
		return true;

	const bool wanted = reader->kind == MAPS_ALL || permissions[reader->kind] != '-';
	/* A file's first page is never writable unless it is code. */
	const bool may_be_header =
		reader->kind != MAPS_WRITABLE &&
		(permissions[2] == 'x' || (permissions[0] == 'r' && permissions[1] != 'w'));
	struct maps_entry entry;

	if (!wanted && !may_be_header)
		return true;

	const char *offset = permissions + 5;

	while (*offset++ == '0')
		continue;
	at = --offset;
	if (!wanted && *at != ' ')
		return true;
	entry.offset = text_parse(&at, 16);
	at = after_space(at + LEAST_DEVICE, end);
	if (at > end)
		return true;
	entry.inode = text_parse(&at, 10);
	entry.start = text_parse(&line, 16);
	entry.header_below = reader->private_header;
	entry.shared = permissions[3] == 's';
	/* lld maps a small file's first page once per segment. The lowest is the real header. */
	if (may_be_header && !entry.offset && entry.inode && entry.inode != reader->header_inode) {
		reader->header = entry.start;
		reader->header_inode = entry.inode;
		reader->private_header = entry.shared ? 0 : entry.start;
	}
	if (!wanted)
		return true;
	line++;
	entry.end = text_parse(&line, 16);
	entry.header = entry.inode && entry.inode == reader->header_inode ? reader->header : 0;
	entry.readable = permissions[0] == 'r';
	entry.writable = permissions[1] == 'w';
	entry.executable = permissions[2] == 'x';
	for (line = at; *line++ == ' ';)
		continue;
	entry.path = line - 1;
	return reader->visit(&entry, reader->arg);
}

static void read_lines(int fd, char *buffer, size_t size, struct reader *reader)
{
	bool skipping = false;
	size_t held = 0;
	long got;

	while ((got = sys(read, fd, buffer + held, size - 1 - held)) > 0) {
		char *line = buffer, *end = buffer + held + got;

		*end = '\n';
		for (char *at = line;; line = ++at) {
			if (!skipping && end - at > LEAST_RANGE + LEAST_REST)
				at += LEAST_RANGE + LEAST_REST;
			at = (char *)text_line_end(at);
			if (at == end)
				break;
			*at = '\0';
			reader->lines++;
			if (!skipping && !parse_line(line, at, reader))
				return;
			skipping = false;
		}
		held = (size_t)(end - line);
		if (held == size - 1) {
			*end = '\0';
			reader->lines++;
			if (!skipping && !parse_line(line, end, reader))
				return;
			skipping = true;
			held = 0;
		}
		__builtin_memmove(buffer, line, held);
		service_progress();
	}
}

long maps_visit(char *buffer, size_t size, enum maps_kind kind, maps_visitor *visit, void *arg)
{
	struct reader reader = { .visit = visit, .arg = arg, .kind = kind };

	/* The process's own list turns empty when its first thread ends. A thread's does not. */
	for (int attempt = 0; attempt < 2 && !reader.lines; attempt++) {
		if (attempt)
			text_format(buffer, size, "/proc/self/task/%d/maps", (int)sys(gettid));

		int fd = sys_open(SYS_CWD, attempt ? buffer : "/proc/self/maps", O_RDONLY);

		if (fd < 0)
			return fd;
		read_lines(fd, buffer, size, &reader);
		sys(close, fd);
	}
	return reader.lines ? 0 : -EIO;
}

/* `prefixes` is a list of strings that ends with an empty one. */
static bool starts_with_any(const char *path, const char *prefixes)
{
	for (; *prefixes; prefixes += text_length(prefixes) + 1)
		if (text_after(path, prefixes))
			return true;
	return false;
}

bool maps_is_memory(const struct maps_entry *mapping)
{
	const char *path = mapping->path;
	struct sys_file file;

	if (starts_with_any(path, "/dev/zero\0/dev/shm/\0/SYSV\0/memfd:\0/anon_hugepage\0[anon\0"))
		return true;
	if (!mapping->inode)
		return !mapping->shared && !text_after(path, "[v");
	if (*path != '/' || starts_with_any(path, "/dev/\0/sys/\0/proc/\0"))
		return false;
	/* A library's file may be gone or out of reach. Drivers' mappings are shared. */
	if (sys_stat(SYS_CWD, path, &file))
		return !mapping->shared;
	/* The files of sysfs and its like take up no blocks, wherever they are mounted. */
	return S_ISREG(file.mode) && (file.blocks || !mapping->shared);
}
