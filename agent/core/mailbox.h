/* What the program's threads and the service thread share in order to pass a request. */
#pragma once

#include "core/sys.h"

/* Runs on the service thread, with a caller's request or with 0 when its time has come. Returns
 * the microseconds until it wants to run again, or SERVICE_DONE to end the thread. */
typedef uint32_t service_step(int request);

#define SERVICE_DONE UINT32_MAX

/* The request to close every descriptor and return SERVICE_DONE. The next step opens them anew. */
#define SERVICE_SUSPEND INT32_MAX

enum {
	MAILBOX_NO_THREAD = 0,
	MAILBOX_EMPTY = -1,
	/* These two requests are the service's own. */
	MAILBOX_JUST_STEP = INT32_MAX - 1,
	MAILBOX_INSPECT_CALLER = INT32_MAX - 2,
};

struct mailbox {
	atomic_int state; /* One of the above, or a caller's request. */
	atomic_int tid;   /* Of the service thread. The kernel clears it when that thread ends. */
	int caller;       /* The thread that last called service_enter. */
	uint64_t caller_mask; /* The signals that it had blocked before. */
	long pid;             /* The process that started the service. */
	service_step *step;
	char *stack_top; /* Of the stack that the steps run on. */
};

/* The request to pass to the step, for a mailbox in this state. */
static inline int mailbox_request(int state)
{
	return state > 0 && state != MAILBOX_JUST_STEP ? state : 0;
}

/* Whether anything in this process answers requests. */
static inline bool mailbox_is_served(const struct mailbox *mailbox)
{
	return mailbox->state != MAILBOX_NO_THREAD && mailbox->pid == sys(getpid);
}
