#include "launcher/payload.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MEMORY_FILE_CLOEXEC 1u

extern const char payload_start[], payload_end[];

/* Mapping it as the loader will shows up a noexec mount. */
static bool fill(int fd)
{
	size_t size = (size_t)((unsigned long)payload_end - (unsigned long)payload_start);

	if (write(fd, payload_start, size) != (ssize_t)size)
		return false;

	void *mapped = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	return mapped != MAP_FAILED && munmap(mapped, size) == 0;
}

/* The program opens it through our own descriptor, so it inherits none. */
static bool open_in_memory(struct payload *payload)
{
	int fd = (int)syscall(SYS_memfd_create, "libprofiler.so", MEMORY_FILE_CLOEXEC);

	if (fd < 0)
		return false;
	snprintf(payload->path, sizeof(payload->path), "/proc/%d/fd/%d", (int)getpid(), fd);
	if (fill(fd))
		return true;
	close(fd);
	return false;
}

static bool open_on_disk(struct payload *payload, const char *directory)
{
	/* LD_PRELOAD splits at spaces and colons. */
	if (!directory || *directory != '/' || strpbrk(directory, " :"))
		return false;
	snprintf(payload->path, sizeof(payload->path), "%s/crossprof-XXXXXX", directory);

	int fd = mkostemp(payload->path, O_CLOEXEC);

	if (fd < 0)
		return false;
	payload->on_disk = fill(fd) && fchmod(fd, 0555) == 0;
	close(fd);
	if (!payload->on_disk)
		unlink(payload->path);
	return payload->on_disk;
}

bool payload_open(struct payload *payload)
{
	const char *directories[] = { getenv("TMPDIR"), "/dev/shm", "/tmp", "/run", "/var/tmp" };

	payload->on_disk = false;
	if (open_in_memory(payload))
		return true;
	/* Kernels before 3.17 have no memfd_create. */
	for (size_t i = 0; i < sizeof(directories) / sizeof(*directories); i++)
		if (open_on_disk(payload, directories[i]))
			return true;
	return false;
}

void payload_close(const struct payload *payload)
{
	if (payload->on_disk)
		unlink(payload->path);
}
