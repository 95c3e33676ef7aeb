#include "kernel.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/sys.h"
#include "unit.h"

/* ThreadSanitizer cannot see the kernel hand a lock from one thread to the next. */
__attribute__((weak)) void tsan_acquire(long address) __asm__("__tsan_acquire");
__attribute__((weak)) void tsan_release(long address) __asm__("__tsan_release");

__typeof__(machine_syscall) real_syscall __asm__("__real_machine_syscall");
__typeof__(machine_syscall) wrap_syscall __asm__("__wrap_machine_syscall");

struct kernel kernel;

static struct fake {
	const char *ending, *text;
} fakes[8];

void kernel_fake_file(const char *ending, const char *text)
{
	struct fake *fake = fakes;

	while (fake->ending && strcmp(fake->ending, ending) != 0)
		CHECK(++fake < fakes + COUNT(fakes) - 1);
	*fake = (struct fake){ ending, text };
}

static const struct fake *fake_at(const char *path)
{
	for (const struct fake *fake = fakes; fake->ending; fake++)
		if (strlen(path) >= strlen(fake->ending) &&
		    strcmp(path + strlen(path) - strlen(fake->ending), fake->ending) == 0)
			return fake;
	return NULL;
}

static long open_fake(const struct fake *fake)
{
	if (!fake->text)
		return -ENOENT;

	int fd = memfd_create("fake", 0);

	kernel.fake_opens++;
	CHECK_EQUAL(pwrite(fd, fake->text, strlen(fake->text), 0), strlen(fake->text));
	return fd;
}

static long map(size_t size)
{
	if (kernel.refuses_memory)
		return -ENOMEM;

	char *memory = mmap(NULL, size + (size_t)getpagesize(), PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && !mprotect(memory, size, PROT_READ | PROT_WRITE));
	kernel.mapped += size;
	if (kernel.mapped > kernel.most_mapped)
		kernel.most_mapped = kernel.mapped;
	return (long)memory;
}

long wrap_syscall(long a, long b, long c, long d, long e, long f, long number)
{
	const bool locks = number == __NR_futex && b == FUTEX_LOCK_PI_PRIVATE;
	const bool unlocks = number == __NR_futex && b == FUTEX_UNLOCK_PI_PRIVATE;

	if (number == __NR_openat && fake_at((const char *)b))
		return open_fake(fake_at((const char *)b));
	if (number == __NR_read && kernel.longest_read && (size_t)c > kernel.longest_read)
		c = (long)kernel.longest_read;
	if (number == __NR_mmap)
		return map((size_t)b);
	if (number == __NR_munmap)
		kernel.mapped -= (size_t)b;
	if (locks)
		atomic_fetch_add_explicit(&kernel.lock_waits, 1, memory_order_relaxed);
	if ((locks || unlocks) && kernel.lacks_priority_inheritance)
		return -ENOSYS;
	if (unlocks && tsan_release)
		tsan_release(a);

	long result = real_syscall(a, b, c, d, e, f, number);

	if (number == __NR_read && kernel.after_read)
		kernel.after_read();
	if (locks && !result && tsan_acquire)
		tsan_acquire(a);
	return result;
}
