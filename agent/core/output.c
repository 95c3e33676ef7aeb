#include "core/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/service.h"
#include "core/tasks.h"
#include "core/text.h"

#define MAX_LINKS 8

static int open_directory(int from, const char *path)
{
	/* qemu's -L would redirect a path such as /tmp into its own root, so go through /proc. */
	int root = *path == '/' ? sys_open(SYS_CWD, "/proc/self/root", O_PATH) : -1;

	if (root < 0)
		return sys_open(from, path, O_PATH | O_DIRECTORY);
	while (*path == '/')
		path++;

	int directory = sys_open(root, path, O_PATH | O_DIRECTORY);

	sys(close, root);
	return directory;
}

/* Points `location` at `path`, which is relative to its current directory. Overwrites `path`. */
static long move_to(struct output_location *location, char *path)
{
	char *name = path;

	for (char *at = path; *at; at++)
		if (*at == '/')
			name = at + 1;
	if (!*name)
		return -EISDIR;
	if (text_format(location->name, sizeof(location->name), "%s", name) ==
	    sizeof(location->name))
		return -ENAMETOOLONG;
	name[0] = '.';
	name[1] = '\0';

	int directory = open_directory(location->directory, path);

	output_location_close(location);
	location->directory = directory;
	return directory < 0 ? directory : 0;
}

/* Whether `location` is a /proc/PID/fd link to a file that is in use for other output. */
static bool is_shared_descriptor(const struct output_location *location,
				 const struct sys_file *file)
{
	struct sys_file directory_file, proc;

	return !sys_stat(location->directory, ".", &directory_file) &&
	       !sys_fstat(tasks_directory(), &proc) && directory_file.device == proc.device &&
	       (file->size || text_equal(location->name, "1") || text_equal(location->name, "2"));
}

long output_location_open(struct output_location *location, const char *path)
{
	char target[SYS_PATH_MAX];
	struct sys_file file;

	location->directory = SYS_CWD;
	location->is_stream = false;
	if (text_format(target, sizeof(target), "%s", path) == sizeof(target))
		return -ENAMETOOLONG;
	for (int links = 0; links < MAX_LINKS; links++) {
		long result = move_to(location, target);

		if (result)
			return result;
		location->is_stream = !sys_stat(location->directory, location->name, &file) &&
				      (S_ISREG(file.mode) ? is_shared_descriptor(location, &file)
							  : !S_ISDIR(file.mode));
		if (location->is_stream)
			return 0;
		result = sys(readlinkat, location->directory, location->name, target,
			     sizeof(target) - 1);
		if (result <= 0)
			return 0;
		target[result] = '\0';
	}
	return -ELOOP;
}

void output_location_close(struct output_location *location)
{
	if (location->directory >= 0)
		sys(close, location->directory);
	location->directory = SYS_CWD;
}

bool output_is_stream(const char *path)
{
	struct output_location location;

	output_location_open(&location, path);
	output_location_close(&location);
	return location.is_stream;
}

void output_init(struct output *output, int fd, uint64_t size)
{
	output->fd = fd;
	output->error = fd < 0 ? fd : 0;
	output->size = size;
	output->held = 0;
}

static void write_now(struct output *output, const void *data, size_t size)
{
	if (!output->error)
		output->error = sys_write_all(output->fd, data, size);
	service_progress();
}

void output_flush(struct output *output)
{
	if (output->held)
		write_now(output, output->buffer, output->held);
	output->held = 0;
}

void output_write(struct output *output, const void *data, size_t size)
{
	output->size += size;
	if (size > sizeof(output->buffer) - output->held)
		output_flush(output);
	if (size > sizeof(output->buffer)) {
		write_now(output, data, size);
		return;
	}
	__builtin_memcpy(output->buffer + output->held, data, size);
	output->held += size;
}

void output_sink(void *output, const void *data, size_t size)
{
	output_write(output, data, size);
}

void output_name_temporary(char name[OUTPUT_TEMPORARY_MAX])
{
	text_format(name, OUTPUT_TEMPORARY_MAX, ".crossprof-%d.tmp", (int)sys(gettid));
}

int output_create_temporary(int directory, char name[OUTPUT_TEMPORARY_MAX])
{
	output_name_temporary(name);
	sys(unlinkat, directory, name, 0);
	return sys_open(directory, name, O_RDWR | O_CREAT | O_EXCL);
}
