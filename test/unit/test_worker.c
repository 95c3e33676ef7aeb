#include <pthread.h>

#include "fakes.h"
#include "heap/worker.h"
#include "unit.h"

struct sum {
	int left, right, result;
};

static struct {
	pthread_t thread;
	service_step *step;
	int request;
	atomic_bool has_begun, may_finish;
	int result;
} slow;

static void add(void *argument)
{
	struct sum *sum = argument;

	sum->result = sum->left + sum->right;
}

static void add_slowly(void *argument)
{
	slow.has_begun = true;
	while (!slow.may_finish)
		sys_sleep(100);
	add(argument);
	slow.result = ((struct sum *)argument)->result;
}

static void *take_step(void *arg)
{
	slow.step(slow.request);
	return arg;
}

static bool give_up_at_once(service_step *step, int request)
{
	slow.step = step;
	slow.request = request;
	return false;
}

static bool give_up_during_the_job(service_step *step, int request)
{
	give_up_at_once(step, request);
	CHECK(!pthread_create(&slow.thread, NULL, take_step, NULL));
	while (!slow.has_begun)
		sys_sleep(100);
	return false;
}

/* AddressSanitizer reports any use of this frame after the return. */
static __attribute__((noinline)) void abandon_job(void)
{
	struct sum sum = { .left = 2, .right = 3 };

	fake_service_call = give_up_during_the_job;
	CHECK(!worker_run(add_slowly, &sum));
	fake_service_call = NULL;
}

static void check_that_the_abandoned_job_ends_well(void)
{
	struct sum other = { .left = 100, .right = 200 };

	CHECK(!worker_run(add, &other) && worker_is_stuck());
	slow.may_finish = true;
	CHECK(!pthread_join(slow.thread, NULL));
	CHECK_EQUAL(slow.result, 5);
	CHECK_EQUAL(other.result, 0);
}

TEST(worker_returns_the_results_of_a_job)
{
	struct sum sum = { .left = 2, .right = 3 };

	CHECK(worker_run(add, &sum));
	CHECK_EQUAL(sum.result, 5);
}

TEST(worker_keeps_the_argument_of_a_job_whose_caller_has_returned)
{
	abandon_job();
	check_that_the_abandoned_job_ends_well();
}

TEST(worker_keeps_that_argument_from_a_caller_that_was_already_waiting)
{
	before_service_enter = abandon_job;
	check_that_the_abandoned_job_ends_well();
}

TEST(worker_takes_back_a_job_that_has_not_begun)
{
	struct sum sum = { .left = 2, .right = 3 };

	slow.may_finish = true;
	fake_service_call = give_up_at_once;
	CHECK(!worker_run(add_slowly, &sum));
	take_step(NULL);
	CHECK(!slow.has_begun && !worker_is_stuck());
}
