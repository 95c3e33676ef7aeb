#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK (1 << 16)

bool file_read(const char *path, byte_buffer *contents, struct error *err)
{
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	ssize_t got;

	*contents = (byte_buffer){ 0 };
	if (fd < 0)
		return fail(err, "%s: %s", path, strerror(errno));
	if (fstat(fd, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
		close(fd);
		return fail(err, "%s: is a device, not a file", path);
	}
	while ((got = read(fd, buffer_reserve(contents, CHUNK), CHUNK)) > 0)
		contents->count += (size_t)got;
	if (got < 0) {
		fail(err, "%s: %s", path, strerror(errno));
		RELEASE(*contents);
	}
	close(fd);
	return got == 0;
}

int file_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool file_write_all(int fd, struct bytes contents)
{
	for (size_t done = 0; done < contents.size;) {
		ssize_t part = write(fd, contents.data + done, contents.size - done);

		if (part < 0)
			return false;
		done += (size_t)part;
	}
	return true;
}

int file_open_temporary(struct bytes contents)
{
	int fd = memfd_create("crossprof", MFD_CLOEXEC);

	if (fd >= 0 && !file_write_all(fd, contents)) {
		close(fd);
		return -1;
	}
	return fd;
}

bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
