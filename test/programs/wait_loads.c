/* Loads for --waits. Those that end print what wait_truth.h describes. A TYPE is make_mutex's. */
#include <sched.h>

#include "wait_truth.h"

static char **arguments;
static atomic_int is_over;

static void begin(char **words)
{
	arguments = words;
	begin_account();
}

static void end(void)
{
	join_all();
	print_account();
}

static void end_after(const char *milliseconds)
{
	rest(number(milliseconds) * MS);
	is_over = 1;
	end();
}

static inline __attribute__((always_inline)) void work_for(nanoseconds length)
{
	for (nanoseconds until = now() + length; now() < until;)
		count_to(20000);
}

/* For the threads that start later too. */
static void keep_to_one_core(void)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET((size_t)sched_getcpu(), &cores);
	CHECK(sched_setaffinity(0, sizeof(cores), &cores) == 0);
}

static pthread_mutex_t baton;

NOINLINE static void hold_asleep(nanoseconds length)
{
	rest(length);
}

NOINLINE static void hold_busy(nanoseconds length)
{
	work_for(length);
}

NOINLINE static void take_turns(void *first_seed)
{
	unsigned seed = (unsigned)(size_t)first_seed;

	while (!is_over) {
		/* Most holds are shorter than a recorder needs to look. */
		nanoseconds length = about(12 * MS >> rand_r(&seed) % 6, &seed);
		nanoseconds taken = TAKE(&baton, "take_turns");

		(rand_r(&seed) % 3 ? hold_asleep : hold_busy)(length);
		give_back(&baton, "baton", taken);
		if (rand_r(&seed) % 4) /* Otherwise it takes the lock back before a waiter can. */
			rest(about(6 * MS, &seed));
	}
}

/* hands MILLISECONDS TYPE: four threads share a lock, and hold it for random times. */
static void hands(char **words)
{
	static const char *const names[] = { "north", "east", "south", "west" };

	begin(words);
	make_mutex(&baton, words[1]);
	for (size_t i = 0; i < 4; i++)
		start_thread(names[i], take_turns, (void *)(i + 1));
	end_after(words[0]);
}

static pthread_mutex_t accounts, ledger;
static pthread_barrier_t both_hold;

#define LOCK_BOTH(name, first, second)                                                             \
	NOINLINE static void name(void *unused __attribute__((unused)))                            \
	{                                                                                          \
		pthread_mutex_lock(&(first));                                                      \
		pthread_barrier_wait(&both_hold);                                                  \
		pthread_mutex_lock(&(second));                                                     \
		CHECK(!#name);                                                                     \
	}

LOCK_BOTH(transfer, accounts, ledger)
LOCK_BOTH(audit, ledger, accounts)

NOINLINE static void bystander(void *unused __attribute__((unused)))
{
	pthread_mutex_lock(&ledger);
	CHECK(!"bystander");
}

/* deadlock MILLISECONDS TYPE: two threads in a cycle, and one behind them. Once they are stuck it
 * makes the file `stuck`, and that much later it exits. */
static void deadlock(char **words)
{
	begin(words);
	make_mutex(&accounts, words[1]);
	make_mutex(&ledger, words[1]);
	pthread_barrier_init(&both_hold, NULL, 3);
	start_thread("transfer", transfer, NULL);
	start_thread("audit", audit, NULL);
	pthread_barrier_wait(&both_hold);
	start_thread("bystander", bystander, NULL);
	rest(100 * MS);
	close(creat("stuck", 0644));
	rest(number(words[0]) * MS);
	print_account();
}

NOINLINE static void hog(void *unused __attribute__((unused)))
{
	while (!is_over)
		count_to(2000);
}

/* hogs MILLISECONDS: two threads that never block share a core. */
static void hogs(char **words)
{
	begin(words);
	keep_to_one_core();
	start_thread("hog", hog, NULL);
	start_thread("hog", hog, NULL);
	end_after(words[0]);
}

NOINLINE static void urgent(void *unused __attribute__((unused)))
{
	struct sched_param priority = { .sched_priority = 10 };

	CHECK(pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority) == 0);
	while (!is_over) {
		work_for(30 * MS);
		rest(10 * MS);
	}
}

NOINLINE static void late(void *unused __attribute__((unused)))
{
	while (!is_over)
		TIMED("late", rest(12 * MS));
}

/* behind MILLISECONDS: a sleeper wakes while a real-time thread has its core. It needs root. */
static void behind(char **words)
{
	begin(words);
	keep_to_one_core();
	start_thread("late", late, NULL);
	start_thread("urgent", urgent, NULL);
	end_after(words[0]);
}

static int there[2], back[2];
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_has_passed = PTHREAD_COND_INITIALIZER;
static long turns;

NOINLINE static void pass_by_pipe(long side, long steps)
{
	char byte = 0;

	expect(read(side ? there[0] : back[0], &byte, 1), 1);
	count_to(steps);
	expect(write(side ? back[1] : there[1], &byte, 1), 1);
}

NOINLINE static void pass_by_futex(long side, long steps)
{
	pthread_mutex_lock(&turn);
	while (turns % 2 != side)
		pthread_cond_wait(&turn_has_passed, &turn);
	count_to(steps);
	turns++;
	pthread_mutex_unlock(&turn);
	pthread_cond_signal(&turn_has_passed);
	KEEP_FRAME();
}

/* A thread that is woken then waits for its waker to block, so each turn is one switch. */
static void never_preempt_on_waking(void)
{
	CHECK(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 }) == 0);
}

NOINLINE static void pass_below(long frames, long side)
{
	void (*pass)(long, long) = strcmp(arguments[2], "futex") ? pass_by_pipe : pass_by_futex;
	long steps = number(arguments[1]);
	volatile char locals[248] = { 0 };

	if (frames)
		pass_below(frames - 1, side);
	else
		for (long left = number(arguments[0]) / 2; left > 0; left--)
			pass(side, steps);
	sink = (unsigned)locals[0];
}

NOINLINE static void relay(void *side)
{
	never_preempt_on_waking();
	pass_below(arguments[3] ? number(arguments[3]) : 0, (long)side);
	KEEP_FRAME();
}

/* switching TURNS STEPS pipe|futex [FRAMES]: fixed work, which two threads do in turns, below that
 * many frames of 256 bytes. The core is never idle, so all that a recorder uses shows in the length
 * of the wait named `work`. */
static void switching(char **words)
{
	nanoseconds from;

	begin(words);
	CHECK(pipe(there) == 0 && pipe(back) == 0 && write(back[1], "", 1) == 1);
	rest(300 * MS); /* A recorder has then dealt with the start. */
	from = now();
	start_thread("relay", relay, (void *)0);
	start_thread("relay", relay, (void *)1);
	join_all();
	note_span("wait", "work", from, now());
	print_account();
}

#define ASK(name)                                                                                  \
	NOINLINE static nanoseconds name(char size)                                                \
	{                                                                                          \
		nanoseconds from = now();                                                          \
                                                                                                   \
		expect(write(there[1], &size, 1), 1);                                              \
		expect(read(back[0], &size, 1), 1);                                                \
		return now() - from;                                                               \
	}

ASK(ask_little)
ASK(ask_much)

/* Each site's waits are added up, and printed as one that begins at 0. */
NOINLINE static void ping(void *unused __attribute__((unused)))
{
	nanoseconds little = 0, much = 0;
	unsigned seed = 1;

	never_preempt_on_waking();
	for (long left = number(arguments[0]); left > 0; left--) {
		if (rand_r(&seed) % 4)
			little += ask_little(1);
		else
			much += ask_much(20);
	}
	note_span("wait", "ask_little", 0, little);
	note_span("wait", "ask_much", 0, much);
	is_over = 1;
	close(there[1]);
}

NOINLINE static void pong(void *unused __attribute__((unused)))
{
	long steps = number(arguments[1]);
	char size;

	never_preempt_on_waking();
	while (read(there[0], &size, 1) == 1) {
		count_to(steps * size);
		expect(write(back[1], &size, 1), 1);
	}
}

NOINLINE static void long_sleep(void)
{
	TIMED("long_sleep", rest(150 * MS));
}

NOINLINE static void short_sleep(void)
{
	TIMED("short_sleep", rest(50 * MS));
}

NOINLINE static void quiet(void *unused __attribute__((unused)))
{
	while (!is_over) {
		long_sleep();
		short_sleep();
	}
}

/* storm ROUNDS STEPS: two threads switch as fast as they can, beside one that seldom does. */
static void storm(char **words)
{
	begin(words);
	keep_to_one_core();
	CHECK(pipe(there) == 0 && pipe(back) == 0);
	start_thread("quiet", quiet, NULL);
	start_thread("pong", pong, NULL);
	start_thread("ping", ping, NULL);
	end();
}

NOINLINE static void await_job(void *unused __attribute__((unused)))
{
	pthread_mutex_lock(&turn);
	while (!is_over)
		pthread_cond_wait(&turn_has_passed, &turn);
	pthread_mutex_unlock(&turn);
	KEEP_FRAME();
}

NOINLINE static void await_input(void *unused __attribute__((unused)))
{
	char byte;

	expect(read(there[0], &byte, 1), 0);
}

/* idle MILLISECONDS THREADS: workers with nothing to do. It makes the file `idle` once they exist.
 */
static void idle(char **words)
{
	begin(words);
	CHECK(pipe(there) == 0);
	for (long i = 0; i < number(words[1]); i++)
		start_thread("worker", i % 4 ? await_job : await_input, NULL);
	rest(100 * MS);
	close(creat("idle", 0644));
	rest(number(words[0]) * MS);
	pthread_mutex_lock(&turn);
	is_over = 1;
	pthread_mutex_unlock(&turn);
	pthread_cond_broadcast(&turn_has_passed);
	close(there[1]);
	end();
}

RUN_CASES(CASE(hands), CASE(deadlock), CASE(hogs), CASE(behind), CASE(switching), CASE(storm),
	  CASE(idle))
