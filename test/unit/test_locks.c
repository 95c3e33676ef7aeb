#include <sys/wait.h>
#include <unistd.h>

#include "core/lock.h"
#include "heap/heap_lock.h"
#include "kernel.h"
#include "unit.h"

#define THREADS 6
#define TURNS 300

static atomic_int lock, stage;
static size_t count;

/* The sleep makes the others wait, even on one processor. */
static void count_slowly(size_t turn)
{
	const size_t before = count;

	if (turn % 30 == 0)
		sys_sleep(100);
	count = before + 1;
}

static void await_stage(int wanted)
{
	while (stage != wanted)
		sys_sleep(100);
}

static void count_under_lock(size_t index)
{
	const int self = gettid();

	for (size_t turn = 0; turn < TURNS; turn++) {
		while (!lock_wait(&lock, self, MS(100)))
			continue;
		CHECK_EQUAL(lock_holder(&lock), self);
		/* The first holder stays until another thread is waiting. */
		while (!kernel.lock_waits)
			sys_sleep(100);
		count_slowly(turn + index);
		lock_release(&lock, self);
	}
}

static void check_exclusion(void)
{
	run_threads(THREADS, count_under_lock);
	CHECK_EQUAL(count, THREADS * TURNS);
	CHECK_EQUAL(lock, 0);
}

TEST(lock_excludes_other_threads)
{
	check_exclusion();
}

TEST(lock_excludes_other_threads_with_no_priority_inheritance)
{
	kernel.lacks_priority_inheritance = true;
	check_exclusion();
}

static void give_up(size_t index)
{
	(void)index;
	CHECK(!lock_try(&lock, gettid()));
	CHECK(!lock_wait(&lock, gettid(), MS(2)));
}

TEST(lock_stays_with_its_holder_when_a_waiter_gives_up)
{
	for (int lacks = 0; lacks < 2; lacks++) {
		kernel.lacks_priority_inheritance = lacks;
		CHECK(lock_try(&lock, gettid()));
		run_threads(2, give_up);
		CHECK_EQUAL(lock_holder(&lock), gettid());
		lock_release(&lock, gettid());
		CHECK_EQUAL(lock, 0);
	}
}

/* Thread 0 plays the service thread. */
static void count_under_heap_lock(size_t index)
{
	for (size_t turn = 0; turn < TURNS; turn++) {
		if (index && !(turn % 2 && heap_lock_try()))
			CHECK_EQUAL(heap_lock_take(), HEAP_LOCK_TAKEN);
		while (!index && !heap_lock_try_for_service())
			sys_sleep(100);
		count_slowly(turn);
		if (index)
			heap_lock_release();
		else
			heap_lock_release_for_service();
	}
}

TEST(heap_lock_excludes_ordinary_real_time_and_service_threads)
{
	heap_lock_init();
	run_threads(THREADS, count_under_heap_lock);
	CHECK_EQUAL(count, THREADS * TURNS);
}

TEST(heap_lock_tells_a_handler_that_it_has_interrupted_the_holder)
{
	heap_lock_init();
	CHECK_EQUAL(heap_lock_take(), HEAP_LOCK_TAKEN);
	CHECK_EQUAL(heap_lock_take(), HEAP_LOCK_INTERRUPTED);
	CHECK(!heap_lock_try_for_service());
	heap_lock_release();
	CHECK_EQUAL(heap_lock_take(), HEAP_LOCK_TAKEN);
}

static void check_in_child(bool (*test)(void))
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(!test());
	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	CHECK_EQUAL(status, 0);
}

static bool is_intact_and_free(void)
{
	return heap_lock_after_fork_in_child() && heap_lock_take() == HEAP_LOCK_TAKEN;
}

static bool is_lost_and_then_broken(void)
{
	return heap_lock_take() == HEAP_LOCK_LOST && !heap_lock_after_fork_in_child();
}

TEST(heap_lock_is_free_in_a_forked_child)
{
	heap_lock_init();
	heap_lock_before_fork();
	CHECK(heap_lock_fork_under_way() && !heap_lock_try_for_service());
	check_in_child(is_intact_and_free);
	heap_lock_after_fork_in_parent();
	CHECK(!heap_lock_fork_under_way() && heap_lock_try_for_service());
}

/* Another library's fork hook can wait for a thread that allocates, as thread 0 does here. */
static void fork_beside_an_allocation(size_t index)
{
	if (index) {
		await_stage(1);
		CHECK_EQUAL(heap_lock_take(), HEAP_LOCK_TAKEN);
		stage = 2;
		await_stage(3);
		heap_lock_release();
		return;
	}
	heap_lock_before_fork();
	stage = 1;
	await_stage(2);
	check_in_child(is_lost_and_then_broken);
	heap_lock_after_fork_in_parent();
	stage = 3;
}

TEST(heap_lock_lets_a_thread_past_a_slow_fork_and_warns_the_child)
{
	heap_lock_init();
	run_threads(2, fork_beside_an_allocation);
}
