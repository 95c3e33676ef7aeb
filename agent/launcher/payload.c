#include "launcher/payload.h"

#include <asm/errno.h>
#include <asm/fcntl.h>
#include <linux/mman.h>

#include "launcher/gunzip.h"
#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "runtime/variables.h"

#define MEMORY_FILE_CLOEXEC 1u

extern const uint8_t cpu_library[], cpu_library_end[], heap_library[], heap_library_end[];

static const struct library {
	const char *name;
	const uint8_t *start, *end; /* It may be compressed. */
} libraries[PROFILERS] = {
	[PROFILER_CPU] = { "libprofiler.so", cpu_library, cpu_library_end },
	[PROFILER_HEAP] = { "libheapprofiler.so", heap_library, heap_library_end },
};

/* Writes the library, and then maps it as the loader will, which detects a noexec mount. */
static long fill(int fd, const struct library *library)
{
	size_t size = (uintptr_t)library->end - (uintptr_t)library->start;
	uint8_t *bytes = *library->start == GZIP_FIRST_BYTE
				 ? gunzip(library->start, library->end, &size)
				 : NULL;
	void *mapped;
	const long result =
		sys_write_all(fd, bytes ?: library->start, size)
			?: sys_map(&mapped, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);

	release(bytes);
	if (!result)
		sys_release(mapped, size);
	return result;
}

static long open_in_memory(struct payload *payload, const struct library *library)
{
	payload->fd = (int)sys(memfd_create, library->name, MEMORY_FILE_CLOEXEC);
	if (payload->fd < 0)
		return payload->fd;

	const long result = fill(payload->fd, library);

	if (result)
		sys(close, payload->fd);
	return result;
}

/* Others must not be able to write it at any moment, since the program will load it. */
static int create_file(struct payload *payload, const char *directory)
{
	int fd = -EEXIST;

	for (int tries = 0; fd == -EEXIST && tries < 100; tries++) {
		text_format(payload->path, sizeof(payload->path), "%s/crossprof-%zx", directory,
			    (size_t)(sys_now() * 0x9e3779b1u + (uint64_t)tries));
		fd = (int)sys(openat, SYS_CWD, payload->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			      0600);
	}
	return fd;
}

static long open_on_disk(struct payload *payload, const struct library *library,
			 const char *directory)
{
	/* LD_PRELOAD splits at spaces and colons. */
	if (!directory || *directory != '/' || text_find(directory, ' ') ||
	    text_find(directory, ':'))
		return -EINVAL;

	const int fd = create_file(payload, directory);

	if (fd < 0)
		return fd;

	const long result = fill(fd, library) ?: sys(fchmod, fd, 0555);
	/* When pid 1 ends, the kernel kills the keeper before it can remove anything. */
	const bool nameless = !result && sys(getpid) == 1;

	if (result || nameless)
		sys(unlinkat, SYS_CWD, payload->path, 0);
	if (!nameless)
		sys(close, fd);
	payload->fd = nameless ? fd : -1;
	return result;
}

long payload_open(struct payload *payload, enum profiler profiler)
{
	const char *directories[] = { variable_get("TMPDIR"), "/dev/shm", "/tmp", "/run",
				      "/var/tmp" };
	long result = open_in_memory(payload, &libraries[profiler]);

	payload->profiler = profiler;
	/* Kernels before 3.17 have no memfd_create. */
	for (size_t i = 0; result && i < COUNT(directories); i++)
		result = open_on_disk(payload, &libraries[profiler], directories[i]);
	return result;
}

void payload_hand_over(struct payload *payload, int keeper)
{
	if (payload->fd < 0)
		return;
	text_format(payload->path, sizeof(payload->path), "/proc/%d/fd/%d", keeper, payload->fd);
	sys(close, payload->fd);
}

void payload_remove(const struct payload *payload)
{
	if (payload->fd < 0)
		sys(unlinkat, SYS_CWD, payload->path, 0);
}
