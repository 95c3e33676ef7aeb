#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* The file has no name until it is finished, so that not even a kill leaves it behind. */
static int open_temporary(struct output *output)
{
	struct pool pool = { 0 };
	const char *directory = path_directory(&pool, output->target);
	int fd = access("/proc/self/fd", X_OK)
			 ? -1
			 : open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	output->temporary = string_format("%s/.crossprof-%d.tmp", directory, (int)getpid());
	output->is_unnamed = fd >= 0;
	pool_deinit(&pool);
	unlink(output->temporary);
	return fd >= 0 ? fd
		       : open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

bool output_open(struct output *output, const char *path, struct error *err)
{
	struct stat status;

	*output = (struct output){ .file = stdout, .path = "standard output" };
	if (!path || strcmp(path, "-") == 0)
		return true;

	bool exists = stat(path, &status) == 0;
	int fd;

	output->path = path;
	if (exists && (!S_ISREG(status.st_mode) || starts_with(path, "/dev/std") ||
		       starts_with(path, "/dev/fd/"))) {
		fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	} else {
		output->target = realpath(path, NULL);
		output->target = output->target ? output->target : string_copy(path);
		fd = open_temporary(output);
		if (fd >= 0 && exists)
			fchmod(fd, status.st_mode & 0777);
	}
	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (output->file)
		return true;
	fail(err, "cannot write to %s: %s", path, strerror(errno));
	free(output->target);
	free(output->temporary);
	return false;
}

static bool give_name(const struct output *output)
{
	char handle[32];

	snprintf(handle, sizeof(handle), "/proc/self/fd/%d", fileno(output->file));
	return linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
}

bool output_close(struct output *output, bool keep, struct error *err)
{
	bool written = fflush(output->file) == 0 && !ferror(output->file);

	if (written && keep && output->is_unnamed)
		written = give_name(output);

	int error = written ? 0 : errno ? errno : EIO;

	if (output->file == stdout)
		clearerr(stdout);
	else if (fclose(output->file) != 0 && !error)
		error = errno;
	if (output->temporary && keep && !error && rename(output->temporary, output->target) != 0)
		error = errno;
	if (output->temporary)
		unlink(output->temporary);
	free(output->target);
	free(output->temporary);
	if (!keep || !error || error == EPIPE)
		return keep;
	return fail(err, "cannot write to %s: %s", output->path, strerror(error));
}
