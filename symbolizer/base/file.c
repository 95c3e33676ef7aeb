#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORTH_MAPPING (1 << 20)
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
	while ((got = read(fd, buffer_reserve(contents, CHUNK), CHUNK)) > 0 &&
	       contents->count + CHUNK < FILE_READ_LIMIT)
		contents->count += (size_t)got;
	if (got < 0)
		fail(err, "%s: %s", path, strerror(errno));
	else if (got)
		fail(err,
		     "%s: it reaches the limit of 1 GiB. Only a profile in a file of its own may "
		     "be larger",
		     path);
	if (got)
		RELEASE(*contents);
	close(fd);
	return got == 0;
}

bool file_load(const char *path, struct file_contents *contents, struct error *err)
{
	int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(path);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *data = size < WORTH_MAPPING ? MAP_FAILED
					  : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
	byte_buffer buffer;

	if (fd >= 0)
		close(fd);
	if (data != MAP_FAILED) {
		*contents = (struct file_contents){ { data, (size_t)size }, true };
		return true;
	}

	bool read = file_read(path, &buffer, err);

	*contents = (struct file_contents){ { buffer.at, buffer.count }, false };
	return read;
}

void file_unload(struct file_contents *contents)
{
	if (contents->is_mapped)
		munmap((void *)contents->bytes.data, contents->bytes.size);
	else
		free((void *)contents->bytes.data);
}

void file_forget(const struct file_contents *contents, const uint8_t *from, const uint8_t *to)
{
	if (!contents || !contents->is_mapped ||
	    (uintptr_t)from - (uintptr_t)contents->bytes.data >= contents->bytes.size)
		return;
	from -= (uintptr_t)from % (size_t)getpagesize();
	madvise((void *)from, (size_t)(to - from), MADV_DONTNEED);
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
