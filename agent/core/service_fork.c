#include "core/service_fork.h"

#include "core/emulation.h"
#include "core/service.h"

/* Under qemu, the forking thread stays inside service_enter until the fork is over. */
static struct {
	atomic_bool under_way;
	bool suspended;
} forking;

static void suspend_thread(struct mailbox *mailbox)
{
	const int tid = mailbox->tid;

	forking.suspended = false;
	if (!emulation_child_may_have_thread(mailbox))
		return;
	forking.suspended = service_alive() && service_call(mailbox->step, SERVICE_SUSPEND);
	if (tid)
		emulation_wait_until_gone(mailbox->pid, tid);
}

void service_before_fork(void)
{
	struct mailbox *mailbox = service_mailbox();

	if (!emulation_is_active() && !service_alive())
		return;
	service_enter();
	if (emulation_is_active()) {
		suspend_thread(mailbox);
		forking.under_way = true;
		return;
	}
	/* The child must know whether a seccomp filter lets it start a thread. */
	if (service_alive())
		service_call(mailbox->step, MAILBOX_INSPECT_CALLER);
	service_leave();
}

void service_after_fork_in_parent(void)
{
	if (!forking.under_way)
		return;
	forking.under_way = false;
	if (forking.suspended)
		service_call(service_mailbox()->step, MAILBOX_JUST_STEP);
	service_leave();
}

void service_after_fork_in_child(void)
{
	service_reset();
	emulation_after_fork_in_child(service_mailbox());
	if (forking.under_way)
		sys_restore_signals(service_mailbox()->caller_mask);
	forking.under_way = false;
}

bool service_is_forking(void)
{
	return forking.under_way;
}
