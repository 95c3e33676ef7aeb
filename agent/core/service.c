#include "core/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "core/log.h"
#include "core/sys.h"
#include "core/text.h"

#define THREAD_NAME "crossprof"
#define PATIENCE SECONDS(10)
#define NR_CLOSE_RANGE 436
#define CLOSE_UNSHARED 2
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |                      \
	 CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* Besides these, the mailbox holds a request. */
enum {
	MAILBOX_NO_THREAD = 0,
	MAILBOX_EMPTY = -1,
	MAILBOX_JUST_STEP = INT32_MAX - 1,
};

static struct {
	atomic_int lock, mailbox, wakes, progress, tid;
	long pid, failure;
	bool emulated, threadless;
	uint64_t earlier_time; /* Used by threads that have ended. */
	uint64_t due;          /* Of the next step, while threadless. */
	/* Of a fork that is under way. */
	bool forking, paused, crowded;
	uint64_t mask;
	service_step *step;
	char *stack;
} service;

uint64_t service_enter(void)
{
	uint64_t mask = sys_block_signals();

	while (atomic_exchange(&service.lock, 1))
		sys_wait(&service.lock, 1, MS(100));
	return mask;
}

void service_leave(uint64_t entered)
{
	log_flush();
	service.lock = 0;
	sys_wake(&service.lock);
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
	char path[48];

	if (SYS_ARGS(NR_CLOSE_RANGE, 0, ~0u, CLOSE_UNSHARED, 0, 0, 0) == 0)
		return 0;

	long result = service.emulated ? sys(unshare, CLONE_FILES) : 0;

	if (result)
		return result;
	sys(close, 0); /* Makes room, in case the table is full. */
	text_format(path, sizeof(path), "/proc/self/task/%d/fd", (int)sys(gettid));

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
	sys_wake(&service.mailbox);
}

static void run(void)
{
	sys(prctl, PR_SET_NAME, THREAD_NAME);
	service.failure = drop_descriptors();
	if (service.failure) {
		answer(MAILBOX_NO_THREAD);
		return;
	}
	occupy_low_descriptors();
	for (;;) {
		int wakes = service.wakes, request = service.mailbox, empty = MAILBOX_EMPTY;
		uint32_t pause = service.step(request_in(request));

		service_progress();
		if (pause == SERVICE_DONE)
			service.earlier_time = service_cpu_time();
		if (request > 0)
			answer(pause == SERVICE_DONE ? MAILBOX_NO_THREAD : MAILBOX_EMPTY);
		if (pause != SERVICE_DONE)
			sys_wait(&service.wakes, wakes, pause);
		else if (request > 0 || atomic_compare_exchange_strong(&service.mailbox, &empty,
								       MAILBOX_NO_THREAD))
			return;
	}
}

static void run_once(void)
{
	uint32_t pause = service.step(request_in(service.mailbox));

	service.step(SERVICE_SUSPEND);
	service.due = sys_now() + pause;
	service.mailbox = pause == SERVICE_DONE ? MAILBOX_NO_THREAD : MAILBOX_EMPTY;
}

/* Waits while `*word` is `value`, as long as the thread lives and advances. */
static bool outlast(atomic_int *word, int value)
{
	uint64_t since = sys_now();

	for (int seen = service.progress; *word == value && service.tid;) {
		sys_wait(word, value, MS(100));
		if (seen != service.progress) {
			seen = service.progress;
			since = sys_now();
		} else if (sys_now() - since > PATIENCE) {
			break;
		}
	}
	return *word != value;
}

static bool join(void)
{
	int tid = service.tid;

	return !tid || outlast(&service.tid, tid);
}

static long start(service_step *step)
{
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
	if (before > 0 && !outlast(&service.mailbox, before))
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
	if (!outlast(&service.mailbox, request)) {
		log_problem("gave up waiting for the profile to be written");
		return false;
	}
	if (service.failure)
		log_problem("cannot start the thread that writes the profile: %s",
			    text_error(service.failure));
	if (service.mailbox == MAILBOX_NO_THREAD)
		join();
	return !service.failure;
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

bool service_is_thread(int tid)
{
	char text[48];

	text_format(text, sizeof(text), "/proc/self/task/%d/comm", tid);
	sys_read_text(SYS_CWD, text, text, sizeof(text));
	return tid == service.tid || text_equal(text, THREAD_NAME "\n");
}

/* The other profiler's thread leaves for a fork just as this one's does. */
static void count_thread(int tid, void *count)
{
	*(int *)count += !service_is_thread(tid);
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

void service_before_fork(void)
{
	if (!service.emulated)
		return;

	uint64_t mask = service_enter();
	int tid = service.tid;

	service.mask = mask;
	service.crowded = service.threadless || is_crowded();
	service.paused =
		!service.crowded && service_alive() && service_call(service.step, SERVICE_SUSPEND);
	/* qemu forgets a thread only some time after it has cleared its id. */
	for (int waits = 0;
	     tid && !service.crowded && waits < 1000 && !sys(tgkill, service.pid, tid, 0); waits++)
		sys_wait(&service.lock, 1, 100);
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
	service.threadless = service.emulated && service.crowded;
	if (service.forking)
		sys_restore_signals(service.mask);
	service.forking = false;
}
