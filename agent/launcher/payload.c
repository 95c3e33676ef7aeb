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

extern const char cpu_library[], cpu_library_end[], heap_library[], heap_library_end[];

static const struct library {
	const char *name, *start, *end;
} libraries[PROFILERS] = {
	[PROFILER_CPU] = { "libprofiler.so", cpu_library, cpu_library_end },
	[PROFILER_HEAP] = { "libheapprofiler.so", heap_library, heap_library_end },
};

/* Writes the library, and then maps it as the loader will, which detects a noexec mount. */
static bool fill(int fd, const struct library *library)
{
	size_t size = (size_t)((unsigned long)library->end - (unsigned long)library->start);

	if (write(fd, library->start, size) != (ssize_t)size)
		return false;

	void *mapped = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	return mapped != MAP_FAILED && munmap(mapped, size) == 0;
}

static bool open_in_memory(struct payload *payload, const struct library *library)
{
	payload->fd = (int)syscall(SYS_memfd_create, library->name, MEMORY_FILE_CLOEXEC);
	if (payload->fd < 0)
		return false;
	if (fill(payload->fd, library))
		return true;
	close(payload->fd);
	return false;
}

static bool open_on_disk(struct payload *payload, const struct library *library,
			 const char *directory)
{
	/* LD_PRELOAD splits at spaces and colons. */
	if (!directory || *directory != '/' || strpbrk(directory, " :"))
		return false;
	snprintf(payload->path, sizeof(payload->path), "%s/crossprof-XXXXXX", directory);

	int fd = mkostemp(payload->path, O_CLOEXEC);

	if (fd < 0)
		return false;

	bool filled = fill(fd, library) && fchmod(fd, 0555) == 0;
	/* When pid 1 ends, the kernel kills the keeper before it can remove anything. */
	bool nameless = filled && getpid() == 1;

	if (!filled || nameless)
		unlink(payload->path);
	if (!nameless)
		close(fd);
	payload->fd = nameless ? fd : -1;
	return filled;
}

bool payload_open(struct payload *payload, enum profiler profiler)
{
	const char *directories[] = { getenv("TMPDIR"), "/dev/shm", "/tmp", "/run", "/var/tmp" };

	payload->profiler = profiler;
	if (open_in_memory(payload, &libraries[profiler]))
		return true;
	/* Kernels before 3.17 have no memfd_create. */
	for (size_t i = 0; i < sizeof(directories) / sizeof(*directories); i++)
		if (open_on_disk(payload, &libraries[profiler], directories[i]))
			return true;
	return false;
}

void payload_hand_over(struct payload *payload, pid_t keeper)
{
	if (payload->fd < 0)
		return;
	snprintf(payload->path, sizeof(payload->path), "/proc/%d/fd/%d", (int)keeper, payload->fd);
	close(payload->fd);
}

void payload_remove(const struct payload *payload)
{
	if (payload->fd < 0)
		unlink(payload->path);
}
