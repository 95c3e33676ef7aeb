#include "core/maps.h"

#include <fcntl.h>

#include "core/sys.h"
#include "core/text.h"

struct walk {
	void (*visit)(const struct maps_entry *, void *);
	void *arg;
	uintptr_t header, header_inode;
};

struct reading {
	void (*take)(const char *line, void *arg);
	void *arg;
	size_t lines;
};

const char *maps_after_field(const char *at)
{
	while (*at && *at != ' ')
		at++;
	while (*at == ' ')
		at++;
	return at;
}

static void parse_line(const char *line, void *arg)
{
	struct walk *walk = arg;
	const char *permissions = maps_after_field(line), *at = maps_after_field(permissions);
	struct maps_entry entry;

	/* Only code matters, and a file's first page, which is never writable unless it is code. */
	if (!*at || (permissions[2] != 'x' && (permissions[0] != 'r' || permissions[1] == 'w')))
		return;
	entry.offset = text_parse(&at, 16);
	if (entry.offset && permissions[2] != 'x')
		return;
	at = maps_after_field(maps_after_field(at));
	entry.inode = text_parse(&at, 10);
	entry.start = text_parse(&line, 16);
	/* lld maps a small file's first page once per segment. The lowest is the real header. */
	if (!entry.offset && entry.inode && entry.inode != walk->header_inode) {
		walk->header = entry.start;
		walk->header_inode = entry.inode;
	}
	if (permissions[2] != 'x')
		return;
	line++;
	entry.end = text_parse(&line, 16);
	entry.header = entry.inode && entry.inode == walk->header_inode ? walk->header : 0;
	entry.writable = permissions[1] == 'w';
	entry.path = maps_after_field(at);
	walk->visit(&entry, walk->arg);
}

static void read_lines(int fd, char *buffer, size_t size, struct reading *reading)
{
	bool skipping = false;
	size_t held = 0;
	long got;

	while ((got = sys(read, fd, buffer + held, size - 1 - held)) > 0) {
		char *line = buffer, *end = buffer + held + got;

		*end = '\n';
		for (char *at = line;; line = ++at) {
			while (*at != '\n')
				at++;
			if (at == end)
				break;
			*at = '\0';
			if (!skipping)
				reading->take(line, reading->arg);
			skipping = false;
			reading->lines++;
		}
		held = (size_t)(end - line);
		if (held == size - 1) {
			*end = '\0';
			if (!skipping)
				reading->take(line, reading->arg);
			skipping = true;
			held = 0;
		}
		__builtin_memmove(buffer, line, held);
	}
}

bool maps_visit_lines(char *buffer, size_t size, void (*take)(const char *line, void *), void *arg)
{
	struct reading reading = { take, arg, 0 };

	/* The process's own list turns empty when its first thread ends. A thread's does not. */
	for (int attempt = 0; attempt < 2 && !reading.lines; attempt++) {
		if (attempt)
			text_format(buffer, size, "/proc/self/task/%d/maps", (int)sys(gettid));

		int fd = sys_open(SYS_CWD, attempt ? buffer : "/proc/self/maps", O_RDONLY);

		if (fd < 0)
			return false;
		read_lines(fd, buffer, size, &reading);
		sys(close, fd);
	}
	return reading.lines != 0;
}

bool maps_visit_code(char *buffer, size_t size, void (*visit)(const struct maps_entry *, void *),
		     void *arg)
{
	struct walk walk = { .visit = visit, .arg = arg };

	return maps_visit_lines(buffer, size, parse_line, &walk);
}
