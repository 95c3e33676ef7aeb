/* The system calls of sys.h that take or give a time. On a 32-bit processor each has two forms:
 * kernels before 5.1 lack the one with 64-bit times, and later ones may be built without the other.
 */
#include <asm/errno.h>
#include <linux/futex.h>

#include "core/sys.h"
#include "core/vdso.h"

#ifdef __LP64__
#define WIDE(name, number) __NR_##name
#else
#define WIDE(name, number) number
#endif
#define FORMS(name, wide_number) __NR_##name, WIDE(name, wide_number)

#define CLOCK_UNIX 0
#define CLOCK_STEADY 1
#define BILLION 1000000000

struct wide_time {
	int64_t seconds, nanoseconds;
};

/* Without a sign, its seconds last until 2106. */
struct narrow_time {
	unsigned long seconds, nanoseconds;
};

static struct {
	int (*read_wide)(int clock, struct wide_time *time);
	int (*read_narrow)(int clock, struct narrow_time *time);
	bool only_narrow;
} clocks;

void sys_init(void)
{
	clocks.read_wide = vdso_find(MACHINE_VDSO_CLOCK);
	clocks.read_narrow = vdso_find("__vdso_clock_gettime");
}

/* This makes the same calls as libc, which a seccomp filter is likeliest to allow. Stores zeros on
 * failure. */
static void read_clock(int clock, struct wide_time *wide)
{
	if (!clocks.only_narrow) {
		long result = clocks.read_wide ? clocks.read_wide(clock, wide)
					       : SYS_3(WIDE(clock_gettime, 403), clock, wide, 0, 0);

		if (!result)
			return;
		if (result == -ENOSYS || result == -EPERM)
			clocks.only_narrow = true;
	}

	struct narrow_time narrow = { 0, 0 };

	if (clocks.only_narrow && clocks.read_narrow)
		clocks.read_narrow(clock, &narrow);
	else if (clocks.only_narrow)
		sys(clock_gettime, clock, &narrow);
	wide->seconds = (int64_t)narrow.seconds;
	wide->nanoseconds = (int64_t)narrow.nanoseconds;
}

/* Built for size, a division would be a call to a loop, on ARM. */
static uint32_t thousandth(uint32_t number)
{
	return (uint32_t)((uint64_t)number * 274877907 >> 38);
}

uint64_t sys_clock(int clock)
{
	struct wide_time time;

	read_clock(clock, &time);
	return SECONDS(time.seconds) + thousandth((uint32_t)time.nanoseconds);
}

uint64_t sys_now(void)
{
	return sys_clock(CLOCK_STEADY);
}

uint64_t sys_unix_time(void)
{
	return sys_clock(CLOCK_UNIX);
}

static void set_time(struct narrow_time *time, uint32_t microseconds)
{
	const uint32_t seconds = thousandth(thousandth(microseconds));

	*time = (struct narrow_time){ seconds, (microseconds - seconds * 1000000) * 1000 };
}

/* Makes a call in its 32-bit form, its 64-bit form or both. arguments[index] becomes the address of
 * the two times, of which most calls read only the first. */
static long call_at(long narrow_number, long wide_number, long arguments[4], int index,
		    const struct narrow_time times[2])
{
	struct wide_time wide[2];
	long result = -ENOSYS;

	arguments[index] = (long)times;
	if (times->seconds <= INT32_MAX)
		result = SYS_ARGS(narrow_number, arguments[0], arguments[1], arguments[2],
				  arguments[3], 0, 0);
	if (result != -ENOSYS)
		return result;
	for (int i = 0; i < 2; i++)
		wide[i] = (struct wide_time){ (int64_t)times[i].seconds,
					      (int64_t)times[i].nanoseconds };
	arguments[index] = (long)wide;
	result =
		SYS_ARGS(wide_number, arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
	arguments[index] = 0; /* The times end with this frame. */
	return result;
}

/* The same, for two spans in microseconds. */
static long call_timed(long narrow_number, long wide_number, long arguments[4], int index,
		       uint32_t first, uint32_t second)
{
	struct narrow_time times[2];

	set_time(times, first);
	set_time(times + 1, second);

	const long result = call_at(narrow_number, wide_number, arguments, index, times);

	arguments[index] = 0;
	return result;
}

long sys_futex(uintptr_t word, int operation, int count, uint32_t expected)
{
	long result = sys(futex, word, operation, count, 0, word, expected);

	if (result == -ENOSYS)
		result = SYS_ARGS(WIDE(futex, 422), word, operation, count, 0, word, expected);
	return result;
}

/* Not FUTEX_PRIVATE_FLAG: the kernel's own wake at a thread's end is a shared one. */
void sys_wait(const atomic_int *word, int seen, uint32_t microseconds)
{
	long arguments[] = { (long)word, FUTEX_WAIT, seen, 0 };

	call_timed(FORMS(futex, 422), arguments, 3, microseconds, 0);
}

void sys_wake(atomic_int *word)
{
	sys_futex((uintptr_t)word, FUTEX_WAKE, INT32_MAX, 0);
}

long sys_lock_with_priority(atomic_int *word, uint32_t microseconds)
{
	long arguments[] = { (long)word, FUTEX_LOCK_PI_PRIVATE, 0, 0 };
	struct wide_time now;

	read_clock(CLOCK_UNIX, &now);

	struct narrow_time end[2] = { { (unsigned long)now.seconds,
					(unsigned long)now.nanoseconds + microseconds * 1000 } };

	if (end->nanoseconds >= BILLION) {
		end->seconds++;
		end->nanoseconds -= BILLION;
	}
	return call_at(FORMS(futex, 422), arguments, 3, end);
}

long sys_set_timer(int timer, uint32_t first, uint32_t interval)
{
	long arguments[] = { timer, 0, 0, 0 };

	return call_timed(FORMS(timer_settime, 409), arguments, 2, interval, first);
}

long sys_poll(void *request)
{
	long arguments[] = { (long)request, 1, 0, 0 };

	return call_timed(FORMS(ppoll, 414), arguments, 2, 0, 0);
}

long sys_take_signal(int signal, void *info)
{
	const uint64_t set = SYS_SIGNAL_BIT(signal);
	long arguments[] = { (long)&set, (long)info, 0, SYS_SIGSET_SIZE };

	return call_timed(FORMS(rt_sigtimedwait, 421), arguments, 2, 0, 0);
}
