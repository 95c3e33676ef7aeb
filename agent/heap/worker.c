#include "heap/worker.h"

#include <sys/mman.h>

#include "core/log.h"
#include "core/process.h"
#include "core/service.h"
#include "core/service_fork.h"
#include "heap/settings.h"
#include "heap/thread.h"

#define REQUEST_JOB 1
#define TRIM_MARGIN 1024 /* For the frames of the call that trims. */

bool worker_stuck;

static struct {
	worker_tick *tick;
	void (*commit)(void);
	_Atomic(worker_job *) job;
	_Alignas(uint64_t) char argument[WORKER_MAX_ARGUMENT];
	bool argument_is_taken; /* A job that was left running may still use it. */
	atomic_bool in_job;
	bool has_directory;
	struct output_location location;
} worker;

void worker_init(worker_tick *tick, void (*commit)(void))
{
	worker.commit = commit;
	worker.tick = tick;
}

static void close_directory(void)
{
	if (worker.has_directory)
		output_location_close(&worker.location);
	worker.has_directory = false;
}

int worker_directory(const char *path, bool anew)
{
	if (worker.has_directory && !anew)
		return worker.location.directory;
	close_directory();

	long result = output_location_open(&worker.location, path);

	worker.has_directory = true;
	if (result)
		close_directory();
	return result ? (int)result : worker.location.directory;
}

int worker_held_directory(void)
{
	return worker.has_directory ? worker.location.directory : SYS_CWD;
}

static uint32_t step(int request)
{
	uint32_t pause = SERVICE_DONE;

	if (request != SERVICE_SUSPEND) {
		/* First, so that no file is made with privileges that the program has given up. */
		enum process_state state = process_follow(sys_now());

		worker.in_job = true;

		worker_job *job = request ? atomic_exchange(&worker.job, NULL) : NULL;

		/* A slow disk must not cost the last dump. */
		service_insist(true);
		if (job)
			job(worker.argument);
		service_insist(false);
		worker.in_job = false;
		if (state == PROCESS_RUNS)
			pause = worker.tick(sys_now());
		if (state == PROCESS_CALLS_ALL_THREADS &&
		    (settings.time_interval || settings.signal))
			log_problem("dumps by time or by signal may stop "
				    "here: " PROCESS_BROADCAST_REASON);
	}
	/* After a job, its caller has the dump committed, once it has released the lock. */
	if (pause == SERVICE_DONE || request != REQUEST_JOB)
		worker.commit();
	if (pause == SERVICE_DONE)
		close_directory();
	return pause;
}

static bool hand_over(worker_job *job, void *argument, size_t size)
{
	if (size)
		__builtin_memcpy(worker.argument, argument, size);
	worker.job = job;

	bool done = service_call(step, REQUEST_JOB);

	/* This takes back a job that has not begun. */
	if (!atomic_exchange(&worker.job, NULL) && !done) {
		worker_stuck = worker.in_job;
		worker.argument_is_taken |= worker_stuck && size;
	}
	if (done && size)
		__builtin_memcpy(argument, worker.argument, size);
	return done;
}

bool worker_run_sized(worker_job *job, void *argument, size_t size)
{
	/* A fork's hooks may run in the child before ours, with the service's lock taken for good.
	 * Under qemu, the forking thread holds that lock. */
	if (worker_stuck || this_thread.forking || service_is_forking())
		return false;
	service_enter();

	/* Another caller may have left a job running since the test above. */
	bool done = !(size && worker.argument_is_taken) && hand_over(job, argument, size);

	service_leave();
	return done;
}

void worker_print(void)
{
	if (!log_ready())
		return;

	uint64_t mask = sys_block_signals();

	log_flush();
	sys_restore_signals(mask);
}

void worker_trim_stack(void)
{
	const uintptr_t start = (uintptr_t)service_stack();
	const uintptr_t end =
		((uintptr_t)__builtin_frame_address(0) - TRIM_MARGIN) & -getauxval(AT_PAGESZ);

	/* Not madvise, which a sandbox may forbid. */
	if (end > start && end - start < SERVICE_STACK_SIZE)
		sys_map_anonymous(start, end - start, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
}

void worker_after_fork(void)
{
	log_after_fork();
	service_after_fork_in_child();
	worker.has_directory = false;
	worker.in_job = false;
}
