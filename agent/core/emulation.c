#include "core/emulation.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>

#include "core/tasks.h"
#include "core/text.h"

#define RESERVED_DESCRIPTORS 8

static struct {
	bool is_active, child_is_threadless;
	struct mailbox *mailbox; /* Null unless this process is threadless. */
	uint64_t next_step;
} emulation;

struct census {
	const struct mailbox *mailbox;
	int threads;
};

bool emulation_is_active(void)
{
	return emulation.is_active;
}

long emulation_clone(unsigned long flags, struct mailbox *mailbox, void (*run)(void))
{
	long tid = machine_clone(flags, mailbox->stack_top, &mailbox->tid, run);

	if (tid != -EINVAL)
		return tid;
	emulation.is_active = true;
	return machine_clone(flags | CLONE_FILES, mailbox->stack_top, &mailbox->tid, run);
}

long emulation_unshare_descriptors(void)
{
	return emulation.is_active ? sys(unshare, CLONE_FILES) : 0;
}

/* qemu prints to its own descriptors from every thread. Those numbers must not become our files. */
void emulation_reserve_descriptors(void)
{
	for (int i = 0; emulation.is_active && i < RESERVED_DESCRIPTORS; i++)
		sys_open(SYS_CWD, "/", O_PATH);
}

/* The other profiler's thread is not counted, since it leaves for a fork just as this one's does.
 */
static void count_thread(int tid, void *arg)
{
	struct census *census = arg;
	char text[48];

	text_format(text, sizeof(text), "/proc/self/task/%d/comm", tid);
	sys_read_text(SYS_CWD, text, text, sizeof(text));
	census->threads += tid != census->mailbox->tid && !text_equal(text, TASKS_AGENT_NAME "\n");
}

/* Whether the process has threads beside the caller and qemu's own. */
static bool has_other_threads(const struct mailbox *mailbox)
{
	struct census census = { .mailbox = mailbox };
	int tasks = sys_open(SYS_CWD, "/proc/self/task", O_RDONLY);

	if (tasks < 0)
		return true;
	sys_list_numbers(tasks, count_thread, &census);
	sys(close, tasks);
	return census.threads > 2;
}

bool emulation_child_may_have_thread(const struct mailbox *mailbox)
{
	emulation.child_is_threadless = emulation_is_threadless() || has_other_threads(mailbox);
	return !emulation.child_is_threadless;
}

/* qemu forgets a thread only some time after it has cleared its id. */
void emulation_wait_until_gone(long pid, int tid)
{
	for (int waits = 0; waits < 1000 && !sys(tgkill, pid, tid, 0); waits++)
		sys_sleep(100);
}

void emulation_after_fork_in_child(struct mailbox *mailbox)
{
	emulation.mailbox = emulation.child_is_threadless ? mailbox : NULL;
}

bool emulation_is_threadless(void)
{
	return emulation.mailbox;
}

/* The descriptors are in the program's own table, so none stays open between two steps. */
static void take_step(void)
{
	struct mailbox *mailbox = emulation.mailbox;

	tasks_open();

	uint32_t pause = mailbox->step(mailbox_request(mailbox->state));

	mailbox->step(SERVICE_SUSPEND);
	tasks_close();
	emulation.next_step = sys_now() + pause;
	mailbox->state = pause == SERVICE_DONE ? MAILBOX_NO_THREAD : MAILBOX_EMPTY;
}

void emulation_serve(void)
{
	if (emulation.mailbox)
		machine_call_on(emulation.mailbox->stack_top, take_step);
}

void emulation_wake(void)
{
	emulation.next_step = 0;
	emulation_poll();
}

void emulation_poll(void)
{
	if (emulation.mailbox && mailbox_is_served(emulation.mailbox) &&
	    sys_now() >= emulation.next_step)
		emulation_serve();
}
