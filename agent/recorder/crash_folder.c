#include "recorder/crash_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "recorder/still.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "shared/outside_records.h"

#define PARTIAL ".crossprof-partial"
#define SUFFIX ".crash"

/* A process can have the same name and pid after each boot. Its later files are numbered. */
static void make_name(struct crash_file *file, uint32_t pid, uint32_t number)
{
	text_format(file->name, sizeof(file->name), number > 1 ? "%s.%u.%u" SUFFIX : "%s.%u" SUFFIX,
		    file->program, pid, number);
}

/* A file that the user has renamed or copied is the user's. */
static bool has_own_name(struct crash_file *file, const char *name, uint32_t pid)
{
	char start[CRASH_NAME_SIZE];

	text_format(start, sizeof(start), "%s.%u.", file->program, pid);

	const char *rest = text_after(name, start);

	if (!rest)
		return false;
	make_name(file, pid, (uint32_t)text_parse(&rest, 10));
	return text_equal(file->name, name);
}

/* Neither a backtrace nor the heap profiler's report has this cause. */
static bool read_start(struct wire_in in, const char *name, struct crash_file *file)
{
	struct process_record process = { 0 };
	struct process_name_record named;
	struct stop_record stop;
	struct wire_in payload;

	for (uint8_t type; wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK;) {
		wire_get(&payload);
		if (type == RECORD_PROCESS)
			process_record_get(&payload, &process);
		if (type == RECORD_PROCESS_NAME && process_name_record_get(&payload, &named))
			text_make_file_name(file->program, sizeof(file->program),
					    (const char *)named.name.data, named.name.size);
		if (type == RECORD_STOP && stop_record_get(&payload, &stop)) {
			file->unix_time_us = process.unix_time_us;
			file->skipped = stop.skipped;
			return stop.cause == STOP_SIGNAL && !(stop.flags & STOP_FROM_CORE) &&
			       has_own_name(file, name, (uint32_t)process.pid);
		}
	}
	return false;
}

static void consider(const char *name, void *arg)
{
	struct crash_folder *folder = arg;
	uint8_t start[STILL_FRAME_SIZE];
	struct sys_file found;

	if (!text_equal(text_find_last(name, '.') ?: "", SUFFIX) ||
	    sys_stat(folder->fd, name, &found) || !S_ISREG(found.mode))
		return;

	const int fd = sys_open(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct crash_file file = { .size = found.size };

	if (fd < 0)
		return;

	const long size = sys(read, fd, start, sizeof(start));

	sys(close, fd);
	if (size < JOURNAL_HEADER_SIZE ||
	    __builtin_memcmp(start, JOURNAL_HEADER, JOURNAL_HEADER_SIZE) != 0 ||
	    !read_start((struct wire_in){ start + JOURNAL_HEADER_SIZE, start + size, false }, name,
			&file))
		return;
	folder->files = reallocate(folder->files, folder->count + 1, sizeof(file));
	folder->files[folder->count++] = file;
}

static long make_directories(const char *path)
{
	char part[SYS_PATH_MAX];

	for (const char *at = path; *at && (at = text_find(at + 1, '/'));) {
		text_copy(part, sizeof(part), path, (size_t)(at - path));
		sys(mkdirat, SYS_CWD, part, 0755);
	}
	return sys(mkdirat, SYS_CWD, path, 0755);
}

long crash_folder_open(struct crash_folder *folder, const char *path)
{
	*folder = (struct crash_folder){ .fd = sys_open(SYS_CWD, path, O_RDONLY | O_DIRECTORY) };
	if (folder->fd == -ENOENT)
		folder->fd = (int)make_directories(path)
				     ?: sys_open(SYS_CWD, path, O_RDONLY | O_DIRECTORY);
	if (folder->fd < 0)
		return folder->fd;
	return sys_list_names(folder->fd, consider, folder) ? 0 : -EIO;
}

/* A crash file shows where a program's code was loaded, which is root's business alone. */
static int create_partial(const struct crash_folder *folder)
{
	sys(unlinkat, folder->fd, PARTIAL, 0);
	return (int)sys(openat, folder->fd, PARTIAL, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

long crash_folder_try(const struct crash_folder *folder)
{
	const int fd = create_partial(folder);

	return fd < 0 ? fd : sys(close, fd) ?: sys(unlinkat, folder->fd, PARTIAL, 0);
}

static long write_partial(const struct crash_folder *folder, const void *data, size_t size)
{
	const int fd = create_partial(folder);

	if (fd < 0)
		return fd;

	const long result = sys_write_all(fd, data, size) ?: sys(fdatasync, fd);
	const long closed = sys(close, fd);

	/* Some file systems cannot sync. */
	return result && result != -EINVAL ? result : closed;
}

static bool is_taken(const struct crash_folder *folder, const char *name)
{
	char byte;

	return sys(readlinkat, folder->fd, name, &byte, 1) > 0 ||
	       !sys(faccessat, folder->fd, name, F_OK);
}

long crash_folder_add(const struct crash_folder *folder, struct crash_file *file, uint32_t pid,
		      const void *data)
{
	long result = write_partial(folder, data, (size_t)file->size);
	uint32_t number = 1;

	for (size_t i = 0; !result && i < folder->count; i++)
		if (folder->files[i].is_doomed)
			sys(unlinkat, folder->fd, folder->files[i].name, 0);
	do
		make_name(file, pid, number++);
	while (is_taken(folder, file->name));
	result = result ?: sys(renameat, folder->fd, PARTIAL, folder->fd, file->name);
	if (result)
		sys(unlinkat, folder->fd, PARTIAL, 0);
	else
		sys(fsync, folder->fd);
	return result;
}
