#include "core/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "core/lock.h"
#include "core/log.h"
#include "core/priority.h"
#include "core/process.h"
#include "core/sandbox.h"
#include "core/tasks.h"
#include "core/text.h"

#define PATIENCE SECONDS(10)
#define PATIENCE_AT_EXIT MS(800)
/* An exiting thread keeps its processor for this long, to see whether the service has another. */
#define LONGEST_SPIN MS(250)
#define STARVATION MS(50)
#define NR_CLOSE_RANGE 436
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |                      \
	 CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* Besides these, the mailbox holds a request. */
enum {
	MAILBOX_NO_THREAD = 0,
	MAILBOX_EMPTY = -1,
	MAILBOX_JUST_STEP = INT32_MAX - 1,
	MAILBOX_INSPECT_CALLER = INT32_MAX - 2,
};

static struct {
	atomic_int lock, mailbox, wakes, progress, tid;
	/* A lock that a waiting caller marks as the thread's, to lend the thread its priority. */
	atomic_int loan;
	int caller; /* The lock's holder. */
	long pid, failure;
	bool emulated, threadless, starved, real_time;
	atomic_int insisting;
	atomic_uint spun;      /* The microseconds for which the exit has kept a processor busy. */
	uint64_t earlier_time; /* Used by threads that have ended. */
	uint64_t due;          /* Of the next step, while threadless. */
	/* Of the exit. */
	uint64_t exit_start;
	atomic_bool exiting, caller_may_sleep;
	bool stalled, abandoned;
	int priority_to_restore;
	/* Of a fork that is under way. */
	atomic_bool forking;
	bool paused, crowded;
	uint64_t mask;
	service_step *step;
	char *stack;
} service;

void service_init(void)
{
	sys_init();
	sandbox_init();
	log_init();
}

uint64_t service_enter(void)
{
	uint64_t mask = sys_block_signals();
	int self = (int)sys(gettid);

	while (!lock_wait(&service.lock, self, MS(100)))
		continue;
	service.caller = self;
	return mask;
}

void service_leave(uint64_t entered)
{
	log_flush();
	lock_release(&service.lock, service.caller);
	sys_restore_signals(entered);
}

static void close_other(int fd, void *listing)
{
	if (fd != *(int *)listing)
		sys(close, fd);
}

/* Copies of the program's descriptors would keep its pipes and sockets open. */
static long drop_descriptors(void)
{
	long result = service.emulated ? sys(unshare, CLONE_FILES) : 0;
	char path[48];

	if (result)
		return result;
	/* These make room, in case the table is full. */
	for (int fd = 0; fd < 3; fd++)
		sys(close, fd);
	tasks_open();

	/* A filter that is older than close_range may kill for it. */
	bool filtered = tasks_folder() >= 0 && sandbox_inspect(service.tid);

	tasks_close();
	if (!filtered && SYS_ARGS(NR_CLOSE_RANGE, 0, ~0u, 0, 0, 0, 0) == 0)
		return 0;
	text_format(path, sizeof(path), "/proc/self/task/%d/fd", service.tid);

	int listing = sys_open(SYS_CWD, path, O_RDONLY);

	if (listing < 0)
		return listing;
	sys_list_numbers(listing, close_other, &listing);
	return sys(close, listing);
}

/* qemu prints to its own descriptors from every thread. Those numbers must not become our files. */
static void occupy_low_descriptors(void)
{
	for (int i = 0; service.emulated && i < 8; i++)
		sys_open(SYS_CWD, "/", O_PATH);
}

static int request_in(int mailbox)
{
	return mailbox > 0 && mailbox != MAILBOX_JUST_STEP ? mailbox : 0;
}

static void answer(int state)
{
	service.mailbox = state;
	if (lock_holder(&service.loan) == service.tid)
		lock_release(&service.loan, service.tid);
}

static uint32_t serve(int request)
{
	int caller = request > 0 ? service.caller : 0;

	if (caller && service.exiting)
		service.caller_may_sleep = !priority_is_real_time(caller);
	if (request == MAILBOX_INSPECT_CALLER || (caller && service.exiting))
		sandbox_inspect(caller);
	service_progress();

	uint32_t pause = request == MAILBOX_INSPECT_CALLER ? 0 : service.step(request_in(request));

	log_review(caller);
	service_progress();
	return pause;
}

static void rest(int wakes, uint32_t pause, bool answers)
{
	/* First, since the answer takes away the caller's priority. */
	uint64_t due = sys_now() + pause;

	if (answers)
		answer(MAILBOX_EMPTY);
	sys_wait(&service.wakes, wakes, pause);
	service.starved = sys_now() > due + STARVATION && priority_evade();
}

static void run(void)
{
	sys(prctl, PR_SET_NAME, TASKS_AGENT_NAME);
	service.failure = drop_descriptors();
	if (service.failure) {
		answer(MAILBOX_NO_THREAD);
		return;
	}
	occupy_low_descriptors();
	tasks_open();
	service.real_time = !priority_leave_real_time();
	log_require_review(true);
	for (;;) {
		int wakes = service.wakes, request = service.mailbox, empty = MAILBOX_EMPTY;
		uint32_t pause = serve(request);

		if (pause != SERVICE_DONE) {
			rest(wakes, pause, request > 0);
			continue;
		}
		process_end_like_program();
		if (request <= 0 &&
		    !atomic_compare_exchange_strong(&service.mailbox, &empty, MAILBOX_NO_THREAD))
			continue;
		service.earlier_time = service_cpu_time();
		log_require_review(false);
		if (request > 0)
			answer(MAILBOX_NO_THREAD);
		return;
	}
}

static void run_once(void)
{
	tasks_open();

	uint32_t pause = service.step(request_in(service.mailbox));

	service.step(SERVICE_SUSPEND);
	tasks_close();
	service.due = sys_now() + pause;
	service.mailbox = pause == SERVICE_DONE ? MAILBOX_NO_THREAD : MAILBOX_EMPTY;
}

static void lend_priority(const atomic_int *word, int value, uint32_t microseconds)
{
	int tid = service.tid;

	service.loan = tid;
	if (tid && *word == value)
		lock_wait(&service.loan, service.caller, microseconds);
}

/* Waits while `*word` is `value`, as long as the thread lives and advances. It looks again after
 * each `slice`, and when the thread answers. */
static bool outlast(const atomic_int *word, int value, uint32_t slice)
{
	uint64_t since = sys_now(), now = since;

	for (int seen = service.progress; *word == value && service.tid && !service.abandoned;) {
		bool spins = service.exiting && !service.caller_may_sleep && !service.stalled;

		if (!spins)
			lend_priority(word, value, slice);

		uint64_t before = now;

		now = sys_now();
		if (spins)
			service.spun += (uint32_t)(now - before);
		if (seen != service.progress) {
			seen = service.progress;
			since = now;
		} else if (spins && now - since > LONGEST_SPIN) {
			service.stalled = true;
			service.priority_to_restore = priority_raise();
		} else if (now - since >
			   (service.exiting && !service.insisting ? PATIENCE_AT_EXIT : PATIENCE)) {
			service.abandoned = service.exiting;
			break;
		}
	}
	return *word != value;
}

static bool join(void)
{
	int tid = service.tid;

	return !tid || outlast(&service.tid, tid, MS(1));
}

static long start(service_step *step)
{
	if (sandbox_has_own_filter())
		return -EKEYREJECTED;
	if (!service.stack)
		service.stack = sys_allocate(SERVICE_STACK_SIZE);
	if (!service.stack)
		return -ENOMEM;
	if (!join())
		return -EAGAIN;
	service.step = step;
	service.pid = sys(getpid);
	if (service.threadless)
		return 0;

	long tid =
		machine_clone(THREAD_FLAGS, service.stack + SERVICE_STACK_SIZE, &service.tid, run);

	if (tid == -EINVAL) {
		/* qemu makes no thread without this. The thread then parts the tables itself. */
		service.emulated = true;
		tid = machine_clone(THREAD_FLAGS | CLONE_FILES, service.stack + SERVICE_STACK_SIZE,
				    &service.tid, run);
	}
	return tid < 0 ? tid : 0;
}

bool service_call(service_step *step, int request)
{
	int before = service.mailbox;

	if (before != MAILBOX_NO_THREAD && service.pid != sys(getpid))
		return false;
	if (before > 0 && !outlast(&service.mailbox, before, MS(50)))
		return false;
	service.failure = 0;
	if (atomic_exchange(&service.mailbox, request) == MAILBOX_NO_THREAD) {
		long result = start(step);

		if (result) {
			service.failure = result;
			service.mailbox = MAILBOX_NO_THREAD;
		}
	}
	if (service.threadless && !service.failure)
		machine_call_on(service.stack + SERVICE_STACK_SIZE, run_once);
	service_wake();
	if (!outlast(&service.mailbox, request, MS(50))) {
		log_require_review(false);
		log_problem("gave up waiting for the profile to be written");
		return false;
	}
	if (service.failure)
		log_problem("cannot start the thread that writes the profile: %s",
			    service.failure == -EKEYREJECTED
				    ? "the program's seccomp filter might kill it for that"
				    : process_explain(service.failure));
	if (service.mailbox == MAILBOX_NO_THREAD && !service.exiting)
		join();
	return !service.failure;
}

void service_begin_exit(void)
{
	service.exit_start = sys_now();
	service.exiting = true;
}

void service_end_exit(void)
{
	priority_restore(service.priority_to_restore);
	service.priority_to_restore = 0;
	service.exiting = false;
	service.stalled = false;
	service.caller_may_sleep = false;
	log_require_review(false);
}

uint64_t service_exit_delay(void)
{
	return service.exiting ? sys_now() - service.exit_start : 0;
}

void service_insist(bool insist)
{
	service_progress();
	service.insisting += insist ? 1 : -1;
}

long service_sync(int fd)
{
	service_insist(true);

	long result = sys(fdatasync, fd);

	service_insist(false);
	return result;
}

int service_caller(void)
{
	return lock_holder(&service.lock);
}

uint32_t service_exit_spin(void)
{
	return service.spun;
}

bool service_was_starved(void)
{
	return service.starved;
}

bool service_is_real_time(void)
{
	return service.real_time;
}

bool service_is_emulated(void)
{
	return service.emulated;
}

bool service_alive(void)
{
	return service.mailbox != MAILBOX_NO_THREAD && service.pid == sys(getpid);
}

void service_wake(void)
{
	service.wakes++;
	if (!service.threadless) {
		sys_wake(&service.wakes);
	} else if (!service.lock) {
		service.due = 0;
		service_poll();
	}
}

void service_poll(void)
{
	if (service.threadless && service_alive() && sys_now() >= service.due)
		machine_call_on(service.stack + SERVICE_STACK_SIZE, run_once);
}

void service_progress(void)
{
	service.progress++;
}

int service_tid(void)
{
	return service.tid;
}

const void *service_stack(void)
{
	return service.stack;
}

uint64_t service_cpu_time(void)
{
	return service.earlier_time + (service.threadless ? 0 : sys_clock(CLOCK_THREAD_CPUTIME_ID));
}

void service_add_cpu_time(uint32_t microseconds)
{
	service.earlier_time += microseconds;
}

/* The other profiler's thread leaves for a fork just as this one's does. */
static void count_thread(int tid, void *count)
{
	char text[48];

	text_format(text, sizeof(text), "/proc/self/task/%d/comm", tid);
	sys_read_text(SYS_CWD, text, text, sizeof(text));
	*(int *)count += tid != service.tid && !text_equal(text, TASKS_AGENT_NAME "\n");
}

/* Whether the process has threads beside this one and qemu's own. */
static bool is_crowded(void)
{
	int tasks = sys_open(SYS_CWD, "/proc/self/task", O_RDONLY), count = 0;

	if (tasks < 0)
		return true;
	sys_list_numbers(tasks, count_thread, &count);
	sys(close, tasks);
	return count > 2;
}

bool service_is_forking(void)
{
	return service.forking;
}

void service_before_fork(void)
{
	if (!service.emulated && !service_alive())
		return;

	uint64_t mask = service_enter();
	int tid = service.tid;

	if (!service.emulated) {
		/* The child must know whether it may start a thread. */
		if (service_alive())
			service_call(service.step, MAILBOX_INSPECT_CALLER);
		service_leave(mask);
		return;
	}
	service.mask = mask;
	service.crowded = service.threadless || is_crowded();
	service.paused =
		!service.crowded && service_alive() && service_call(service.step, SERVICE_SUSPEND);
	/* qemu forgets a thread only some time after it has cleared its id. */
	for (int waits = 0;
	     tid && !service.crowded && waits < 1000 && !sys(tgkill, service.pid, tid, 0); waits++)
		sys_sleep(100);
	service.forking = true;
}

void service_after_fork_in_parent(void)
{
	if (!service.forking)
		return;
	service.forking = false;
	if (service.paused)
		service_call(service.step, MAILBOX_JUST_STEP);
	service_leave(service.mask);
}

void service_after_fork_in_child(void)
{
	service.lock = 0;
	service.tid = 0;
	service.mailbox = MAILBOX_NO_THREAD;
	service.exiting = service.abandoned = false;
	service.insisting = 0;
	service.earlier_time = 0;
	service.threadless = service.emulated && service.crowded;
	if (service.forking)
		sys_restore_signals(service.mask);
	service.forking = false;
}
