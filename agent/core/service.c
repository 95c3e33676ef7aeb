#include "core/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "core/emulation.h"
#include "core/lock.h"
#include "core/log.h"
#include "core/priority.h"
#include "core/process.h"
#include "core/sandbox.h"
#include "core/tasks.h"
#include "core/text.h"

#define STARVATION MS(50)
#define NR_CLOSE_RANGE 436
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |                      \
	 CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static struct mailbox mailbox;

static struct {
	atomic_int lock, wakes;
	long failure; /* Why the thread could not start. */
	bool starved, real_time, is_first_threads;
	uint64_t earlier_time; /* Used by threads that have ended. */
	char *stack;
	bool (*has_news)(void);
	unsigned halvings;
} service;

void service_init(void)
{
	sys_init();
	sandbox_init();
	log_init();
}

void service_enter(void)
{
	uint64_t mask = sys_block_signals();
	int self = (int)sys(gettid);

	while (!lock_wait(&service.lock, self, MS(100)))
		continue;
	mailbox.caller = self;
	mailbox.caller_mask = mask;
}

void service_leave(void)
{
	/* The next caller overwrites it as soon as the lock is free. */
	const uint64_t mask = mailbox.caller_mask;

	log_flush();
	lock_release(&service.lock, mailbox.caller);
	sys_restore_signals(mask);
}

static void close_other(int fd, void *listing)
{
	if (fd != *(int *)listing)
		sys(close, fd);
}

/* Copies of the program's descriptors would keep its pipes and sockets open. */
static long drop_descriptors(void)
{
	long result = emulation_unshare_descriptors();
	char path[48];

	if (result)
		return result;
	/* These make room, in case the table is full. */
	for (int fd = 0; fd < 3; fd++)
		sys(close, fd);
	tasks_open();

	/* A filter that is older than close_range may kill for it. */
	bool filtered = tasks_directory() >= 0 && sandbox_inspect(mailbox.tid);

	tasks_close();
	if (!filtered && SYS_ARGS(NR_CLOSE_RANGE, 0, ~0u, 0, 0, 0, 0) == 0)
		return 0;
	text_format(path, sizeof(path), "/proc/self/task/%d/fd", mailbox.tid);

	int listing = sys_open(SYS_CWD, path, O_RDONLY);

	if (listing < 0)
		return listing;
	sys_list_numbers(listing, close_other, &listing);
	return sys(close, listing);
}

static void answer(int state)
{
	mailbox.state = state;
	service_wait_end_loan(mailbox.tid);
}

static uint32_t serve(int request)
{
	int caller = request > 0 ? mailbox.caller : 0;

	service.halvings = 0;
	if (caller)
		service_wait_note_caller(caller);
	if (request == MAILBOX_INSPECT_CALLER || (caller && service_is_exiting()))
		sandbox_inspect(caller);
	service_progress();

	uint32_t pause =
		request == MAILBOX_INSPECT_CALLER ? 0 : mailbox.step(mailbox_request(request));

	log_review(caller);
	service_progress();
	return pause;
}

static void rest(int wakes, uint32_t pause, bool answers)
{
	unsigned parts = 1u << service.halvings;
	const uint32_t part = pause >> service.halvings;
	/* First, since the answer takes away the caller's priority. */
	uint64_t due = sys_now();

	if (answers)
		answer(MAILBOX_EMPTY);
	do {
		due += part;
		sys_wait(&service.wakes, wakes, part);
	} while (--parts && service.wakes == wakes && !service.has_news());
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
	emulation_reserve_descriptors();
	tasks_open();
	service.real_time = !priority_leave_real_time();
	log_require_review(true);
	for (;;) {
		int wakes = service.wakes, request = mailbox.state, empty = MAILBOX_EMPTY;
		uint32_t pause = serve(request);

		if (pause != SERVICE_DONE) {
			rest(wakes, pause, request > 0);
			continue;
		}
		process_end_like_program();
		if (request <= 0 &&
		    !atomic_compare_exchange_strong(&mailbox.state, &empty, MAILBOX_NO_THREAD))
			continue;
		service.earlier_time = service_cpu_time();
		log_require_review(false);
		if (request > 0)
			answer(MAILBOX_NO_THREAD);
		return;
	}
}

static bool join(void)
{
	int tid = mailbox.tid;

	return !tid || service_wait_while(&mailbox, &mailbox.tid, tid, MS(1));
}

static long start(service_step *step)
{
	if (sandbox_has_own_filter())
		return -EKEYREJECTED;
	if (!service.stack)
		service.stack = sys_allocate(SERVICE_STACK_SIZE);
	if (!service.stack)
		return -ENOMEM;
	mailbox.stack_top = service.stack + SERVICE_STACK_SIZE;
	if (!join())
		return -EAGAIN;
	mailbox.step = step;
	mailbox.pid = sys(getpid);
	service.is_first_threads = mailbox.caller == mailbox.pid;
	if (emulation_is_threadless())
		return 0;

	long tid = emulation_clone(THREAD_FLAGS, &mailbox, run);

	return tid < 0 ? tid : 0;
}

bool service_call(service_step *step, int request)
{
	int before = mailbox.state;

	if (before != MAILBOX_NO_THREAD && mailbox.pid != sys(getpid))
		return false;
	if (before > 0 && !service_wait_while(&mailbox, &mailbox.state, before, MS(50)))
		return false;
	service.failure = 0;
	if (atomic_exchange(&mailbox.state, request) == MAILBOX_NO_THREAD) {
		long result = start(step);

		if (result) {
			service.failure = result;
			mailbox.state = MAILBOX_NO_THREAD;
		}
	}
	if (!service.failure)
		emulation_serve();
	service_wake();
	if (!service_wait_while(&mailbox, &mailbox.state, request, MS(50))) {
		log_require_review(false);
		log_problem("gave up waiting for the profile to be written");
		return false;
	}
	if (service.failure)
		log_problem("cannot start the thread that writes the profile: %s",
			    service.failure == -EKEYREJECTED
				    ? "the program's seccomp filter might kill it for that"
				    : process_explain(service.failure));
	if (mailbox.state == MAILBOX_NO_THREAD && !service_is_exiting())
		join();
	return !service.failure;
}

bool service_caller_mask(int tid, uint64_t *mask)
{
	if (lock_holder(&service.lock) != tid)
		return false;
	*mask = mailbox.caller_mask;
	return true;
}

void service_glance(bool (*has_news)(void), unsigned halvings)
{
	service.halvings = halvings;
	service.has_news = has_news;
}

bool service_was_starved(void)
{
	return service.starved;
}

bool service_is_real_time(void)
{
	return service.real_time;
}

bool service_is_first_threads(void)
{
	return service.is_first_threads;
}

bool service_alive(void)
{
	return mailbox_is_served(&mailbox);
}

void service_wake(void)
{
	service.wakes++;
	if (!emulation_is_threadless())
		sys_wake(&service.wakes);
	else if (!service.lock)
		emulation_wake();
}

int service_tid(void)
{
	return mailbox.tid;
}

const void *service_stack(void)
{
	return service.stack;
}

uint64_t service_cpu_time(void)
{
	return service.earlier_time +
	       (emulation_is_threadless() ? 0 : sys_clock(CLOCK_THREAD_CPUTIME_ID));
}

void service_add_cpu_time(uint32_t microseconds)
{
	service.earlier_time += microseconds;
}

struct mailbox *service_mailbox(void)
{
	return &mailbox;
}

void service_reset(void)
{
	service.lock = 0;
	mailbox.tid = 0;
	mailbox.state = MAILBOX_NO_THREAD;
	service_wait_after_fork();
	service.earlier_time = 0;
}
