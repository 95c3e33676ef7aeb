// What shapes.c lacks for x86-64, for single-stepping. The argument chooses what `traced` does.
#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <sys/time.h>

#include "common.h"

static volatile int seven = 7;

NOINLINE static void touch(volatile void *memory)
{
	*(volatile char *)memory = 1;
}

// gcc keeps the caller's sp in a register here, and then in a slot of the frame.
NOINLINE static int realigned(int size, int, int, int, int, int, int on_stack)
{
	alignas(64) char line[64];
	char *more = (char *)alloca((size_t)size);

	touch(line);
	touch(more);
	return line[0] + *more + on_stack;
}

// These go by rbp, so a wrong rbp would skip one of them.
template <int depth> NOINLINE static int by_frame_pointer(int (*next)(int))
{
	touch(alloca((size_t)seven));
	sink = (unsigned)next(seven);
	return depth;
}

NOINLINE static int call_realigned(int size)
{
	touch(alloca((size_t)size));
	return realigned(size, 0, 0, 0, 0, 0, size) + 1;
}

NOINLINE static int realigned_twice(int size)
{
	alignas(128) char line[128];

	touch(line);
	touch(alloca((size_t)size));
	return by_frame_pointer<1>(call_realigned) + line[0];
}

static void realigning(char **)
{
	by_frame_pointer<0>(realigned_twice);
	KEEP_FRAME();
}

struct Guard {
	NOINLINE ~Guard()
	{
		touch(this);
	}
};

NOINLINE static int thrower(int value)
{
	Guard guard;

	if (value)
		throw value;
	return 0;
}

static void exceptions(char **)
{
	try {
		Guard guard;

		by_frame_pointer<0>(thrower);
	} catch (int value) {
		sink = (unsigned)value;
	}
}

static jmp_buf *landing;

NOINLINE static int jumper(int value)
{
	longjmp(*landing, value); // NOLINT: on purpose.
}

static void long_jump(char **)
{
	jmp_buf here;

	landing = &here;
	if (!setjmp(here)) // NOLINT: on purpose.
		by_frame_pointer<0>(jumper);
	landing = nullptr;
}

static void clocks(char **)
{
	struct timeval now;

	gettimeofday(&now, nullptr);
	sink = (unsigned)(seconds_on(CLOCK_MONOTONIC) + seconds_on(CLOCK_THREAD_CPUTIME_ID));
	sink = (unsigned)time(nullptr);
}

static void (*chosen)(char **);

extern "C" NOINLINE void traced()
{
	chosen(nullptr);
	KEEP_FRAME();
}

static void *in_thread(void *)
{
	realigning(nullptr);
	return nullptr;
}

static void on_signal(int)
{
	touch(&sink);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	static const test_case cases[] = { CASE(realigning), CASE(exceptions), CASE(long_jump),
					   CASE(clocks) };
	pthread_t thread;

	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	for (const auto &each : cases)
		if (argc > 1 && strcmp(argv[1], each.name) == 0)
			chosen = each.run;
	if (chosen) {
		chosen(nullptr); // Binds the library's calls, which would take most of the steps.
		traced();
	} else {
		CHECK(pthread_create(&thread, nullptr, in_thread, nullptr) == 0);
		pthread_join(thread, nullptr);
	}
	return 0;
}
