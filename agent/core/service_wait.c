#include "core/service_wait.h"

#include "core/lock.h"
#include "core/log.h"
#include "core/priority.h"

#define PATIENCE SECONDS(10)
#define PATIENCE_AT_EXIT MS(800)
/* An exiting thread keeps its processor for this long, to see whether the service has another. */
#define LONGEST_SPIN MS(250)
/* A smaller task is done so quickly that it is never abandoned for lack of time. */
#define FREE_STEPS 2048
#define CLOCK_CHECK_INTERVAL 64

static struct {
	atomic_int progress, insisting;
	/* A lock that a waiting caller marks as the thread's, to lend the thread its priority. */
	atomic_int loan;
	/* The rest is about the exit. */
	uint64_t exit_start;
	atomic_uint spun; /* The microseconds for which it has kept a processor busy. */
	atomic_bool exiting, caller_may_sleep;
	bool stalled, abandoned;
	int priority_to_restore;
} waiting;

static void lend_priority(const struct mailbox *mailbox, const atomic_int *word, int value,
			  uint32_t microseconds)
{
	int tid = mailbox->tid;

	waiting.loan = tid;
	if (tid && *word == value)
		lock_wait(&waiting.loan, mailbox->caller, microseconds);
}

void service_wait_end_loan(int service_tid)
{
	if (lock_holder(&waiting.loan) == service_tid)
		lock_release(&waiting.loan, service_tid);
}

void service_wait_note_caller(int caller)
{
	if (waiting.exiting)
		waiting.caller_may_sleep = !priority_is_real_time(caller);
}

bool service_wait_while(const struct mailbox *mailbox, const atomic_int *word, int value,
			uint32_t slice)
{
	uint64_t since = sys_now(), now = since;

	for (int seen = waiting.progress; *word == value && mailbox->tid && !waiting.abandoned;) {
		bool spins = waiting.exiting && !waiting.caller_may_sleep && !waiting.stalled;

		if (!spins)
			lend_priority(mailbox, word, value, slice);

		uint64_t before = now;

		now = sys_now();
		if (spins)
			waiting.spun += (uint32_t)(now - before);
		if (seen != waiting.progress) {
			seen = waiting.progress;
			since = now;
		} else if (spins && now - since > LONGEST_SPIN) {
			waiting.stalled = true;
			waiting.priority_to_restore = priority_raise();
		} else if (now - since >
			   (waiting.exiting && !waiting.insisting ? PATIENCE_AT_EXIT : PATIENCE)) {
			waiting.abandoned = waiting.exiting;
			break;
		}
	}
	return *word != value;
}

void service_begin_exit(void)
{
	waiting.exit_start = sys_now();
	waiting.exiting = true;
}

void service_end_exit(void)
{
	priority_restore(waiting.priority_to_restore);
	waiting.priority_to_restore = 0;
	waiting.exiting = false;
	waiting.stalled = false;
	waiting.caller_may_sleep = false;
	log_require_review(false);
}

bool service_is_exiting(void)
{
	return waiting.exiting;
}

bool service_has_time(struct patience *patience)
{
	service_progress();
	return ++patience->steps % CLOCK_CHECK_INTERVAL || patience->steps < FREE_STEPS ||
	       !waiting.exiting || sys_now() - waiting.exit_start < patience->limit;
}

uint32_t service_exit_spin(void)
{
	return waiting.spun;
}

void service_progress(void)
{
	atomic_fetch_add_explicit(&waiting.progress, 1, memory_order_relaxed);
}

void service_insist(bool insist)
{
	service_progress();
	waiting.insisting += insist ? 1 : -1;
}

long service_sync(int fd)
{
	service_insist(true);

	long result = sys(fdatasync, fd);

	service_insist(false);
	return result;
}

void service_wait_after_fork(void)
{
	waiting.exiting = waiting.abandoned = false;
	waiting.insisting = 0;
}
