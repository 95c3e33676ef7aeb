#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORTH_MAPPING (1 << 20)
#define WORTH_SPOOLING (8 << 20)
#define CHUNK (1 << 16)

static int open_input(const char *path, struct error *err)
{
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0) {
		fail(err, "%s: %s", path, strerror(errno));
	} else if (fstat(fd, &status) == 0 &&
		   (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))) {
		fail(err, "%s: is a device, not a file", path);
		close(fd);
		fd = -1;
	}
	return fd;
}

/* Reads until the end, or until `contents` has about `most` bytes. Returns what read() did last. */
static ssize_t read_up_to(int fd, byte_buffer *contents, size_t most)
{
	ssize_t got = 1;

	while (contents->count + CHUNK < most &&
	       (got = read(fd, buffer_reserve(contents, CHUNK), CHUNK)) > 0)
		contents->count += (size_t)got;
	return got;
}

static bool read_rest(int fd, const char *path, byte_buffer *contents, struct error *err)
{
	const ssize_t got = read_up_to(fd, contents, FILE_READ_LIMIT);

	if (got < 0)
		fail(err, "%s: %s", path, strerror(errno));
	else if (got)
		fail(err,
		     "%s: it reaches the limit of 1 GiB. Only a profile in a file of its own may "
		     "be larger",
		     path);
	if (got)
		RELEASE(*contents);
	return got == 0;
}

bool file_read(const char *path, byte_buffer *contents, struct error *err)
{
	const int fd = open_input(path, err);

	*contents = (byte_buffer){ 0 };
	if (fd < 0)
		return false;

	const bool read = read_rest(fd, path, contents, err);

	close(fd);
	return read;
}

static bool map_file(int fd, struct file_contents *contents)
{
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	void *data = size < WORTH_MAPPING ? MAP_FAILED
					  : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		*contents = (struct file_contents){ { data, (size_t)size }, true };
	return data != MAP_FAILED;
}

/* Moves `start` and the rest of a stream to a file with no name, and maps that. */
static bool spool(int fd, const char *path, byte_buffer *start, struct file_contents *contents,
		  struct error *err)
{
	const char *chosen = getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : "/tmp";
	char *name = string_format("%s/crossprof-XXXXXX", folder);
	const int copy = mkostemp(name, O_CLOEXEC);
	bool kept = copy >= 0 && unlink(name) == 0;

	while (kept && start->count) {
		kept = file_write_all(copy, (struct bytes){ start->at, start->count });
		start->count = 0;
		kept = kept && read_up_to(fd, start, WORTH_MAPPING) >= 0;
	}
	kept = (kept && map_file(copy, contents)) ||
	       fail(err, "%s: cannot keep a copy in %s: %s. Set TMPDIR, or name a file", path,
		    folder, strerror(errno));
	if (copy >= 0)
		close(copy);
	free(name);
	RELEASE(*start);
	return kept;
}

bool file_load_spooling(const char *path, bool (*is_large)(struct bytes start),
			struct file_contents *contents, struct error *err)
{
	int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(path);
	byte_buffer buffer = { 0 };

	*contents = (struct file_contents){ 0 };

	bool read = map_file(fd, contents);

	if (fd >= 0)
		close(fd);
	if (read || (fd = open_input(path, err)) < 0)
		return read;
	if (is_large && read_up_to(fd, &buffer, WORTH_SPOOLING) > 0 &&
	    is_large((struct bytes){ buffer.at, buffer.count }))
		read = spool(fd, path, &buffer, contents, err);
	else if ((read = read_rest(fd, path, &buffer, err)))
		contents->bytes = (struct bytes){ buffer.at, buffer.count };
	close(fd);
	return read;
}

bool file_load(const char *path, struct file_contents *contents, struct error *err)
{
	return file_load_spooling(path, NULL, contents, err);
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
