#include "core/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#include "core/log.h"
#include "core/sys.h"
#include "core/text.h"

#define STACK_SIZE (64 * 1024)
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
};

static struct {
	atomic_int lock, mailbox, wakes, progress, tid;
	long pid, failure;
	bool shares_descriptors;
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

	long result = service.shares_descriptors ? sys(unshare, CLONE_FILES) : 0;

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

static void answer(int state)
{
	service.mailbox = state;
	sys_wake(&service.mailbox);
}

static void run(void)
{
	sys(prctl, PR_SET_NAME, "crossprof");
	service.failure = drop_descriptors();
	if (service.failure) {
		answer(MAILBOX_NO_THREAD);
		return;
	}
	for (;;) {
		int wakes = service.wakes, request = service.mailbox, empty = MAILBOX_EMPTY;
		uint32_t pause = service.step(request > 0 ? request : 0);

		service_progress();
		if (request > 0)
			answer(pause == SERVICE_DONE ? MAILBOX_NO_THREAD : MAILBOX_EMPTY);
		if (pause != SERVICE_DONE)
			sys_wait(&service.wakes, wakes, pause);
		else if (request > 0 ||
			 atomic_compare_exchange_strong(&service.mailbox, &empty, MAILBOX_NO_THREAD))
			return;
	}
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
		service.stack = sys_allocate(STACK_SIZE);
	if (!service.stack)
		return -ENOMEM;
	if (!join())
		return -EAGAIN;
	service.step = step;
	service.pid = sys(getpid);
	service.shares_descriptors = false;

	long tid = machine_clone(THREAD_FLAGS, service.stack + STACK_SIZE, &service.tid, run);

	if (tid == -EINVAL) {
		/* qemu makes no thread without this. The thread then parts the tables itself. */
		service.shares_descriptors = true;
		tid = machine_clone(THREAD_FLAGS | CLONE_FILES, service.stack + STACK_SIZE,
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
	sys_wake(&service.wakes);
}

void service_progress(void)
{
	service.progress++;
}

int service_tid(void)
{
	return service.tid;
}

void service_after_fork(void)
{
	service.lock = 0;
	service.tid = 0;
	service.mailbox = MAILBOX_NO_THREAD;
}
