#include "recorder/waiters.h"

#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"

/* What the end of a file takes for each thread, and what a sample with its modules may take. */
#define CLOSING_BYTES 96
#define SAMPLE_BYTES 2048
#define LARGE_SAMPLE_BYTES 6144 /* With the image of the vdso. */

void waiters_init(struct waiters *waiters, struct recording *recording, size_t size)
{
	*waiters = (struct waiters){ .recording = recording,
				     .locks.recording = recording,
				     .size = size };
	blocked_init(&waiters->reader, recording->settings->stack_bytes);
}

static struct waiter **link_to(struct waiters *waiters, uint32_t tid)
{
	struct waiter **link = &waiters->buckets[tid % COUNT(waiters->buckets)];

	while (*link && (*link)->tid != tid)
		link = &(*link)->next;
	return link;
}

struct waiter *waiters_find(struct waiters *waiters, uint32_t tid)
{
	return *link_to(waiters, tid);
}

struct waiter *waiters_add(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t time_us)
{
	struct waiter *waiter = allocate(waiters->size);

	waiter->pid = pid;
	waiter->time.tid = waiter->tid = tid;
	waiter->time.from_us = waiter->since_us = time_us;
	waiters->count++;
	return *link_to(waiters, tid) = waiter;
}

void waiters_remove(struct waiters *waiters, struct waiter *waiter, uint64_t time_us)
{
	waiter_change(waiters, waiter, WAITER_UNSEEN, time_us, WAIT_END_UNFINISHED);
	waiter_write_time(waiters, waiter, time_us);
	*link_to(waiters, waiter->tid) = waiter->next;
	waiters->count--;
	release(waiter);
}

void waiters_visit(struct waiters *waiters, waiter_visitor *visit, void *arg)
{
	for (size_t i = 0; i < COUNT(waiters->buckets); i++) {
		for (struct waiter *waiter = waiters->buckets[i], *next; waiter; waiter = next) {
			next = waiter->next;
			visit(waiter, arg);
		}
	}
}

void waiter_write_wait(struct waiters *waiters, struct waiter *waiter, struct taken_sample *sample)
{
	sample->time_us = waiter->since_us;
	sample->wait->flags |= (waiter->state == WAITER_PREEMPTED ? WAIT_PREEMPTED : 0) |
			       (waiter->began_earlier ? WAIT_BEGAN_EARLIER : 0) |
			       (waiter->is_new ? WAIT_NEW_THREAD : 0);
	if (!recording_add(waiters->recording, sample))
		return;
	waiter->journal = waiters->recording->journal;
	waiter->number = sample->process->number;
	if (!waiter->lock)
		waiter->lock = lock_watch_join(&waiters->locks, sample);
}

static struct process *process_of(const struct waiters *waiters, const struct waiter *waiter)
{
	return processes_find(&waiters->recording->processes, waiter->pid);
}

/* When the blocked part of a wait that ends at `time_us` has ended. */
static uint64_t woken_by(const struct waiter *waiter, uint64_t time_us)
{
	if (waiter->state != WAITER_BLOCKED)
		return waiter->since_us;
	return waiter->woken_us >= waiter->since_us && waiter->woken_us < time_us ? waiter->woken_us
										  : time_us;
}

static void write_end(struct waiters *waiters, struct waiter *waiter, uint64_t time_us,
		      uint32_t flags)
{
	const bool is_blocked = waiter->state == WAITER_BLOCKED;
	const uint64_t woken_us = woken_by(waiter, time_us);
	struct wait_end_record record = { waiter->tid, flags, woken_us - waiter->since_us,
					  time_us - woken_us };
	uint8_t payload[WAIT_END_RECORD_MAX];

	if (is_blocked && !waiter->woken_us && !(flags & WAIT_END_UNFINISHED))
		record.flags |= WAIT_END_NO_WAKE_UP;
	if (!waiter->is_long && !waiter->began_earlier) {
		record.flags |= WAIT_END_REPRESENTS;
		waiter->has_representative = true;
	}
	recording_write_about(waiters->recording, waiter->number, RECORD_WAIT_END, payload,
			      wait_end_record_put(payload, &record));
}

static void end_wait(struct waiters *waiters, struct waiter *waiter, uint64_t time_us,
		     uint32_t flags)
{
	struct wait_pool *pool =
		waiter->state == WAITER_BLOCKED ? &waiter->time.blocked : &waiter->time.preempted;
	struct process *process;

	if (!waiter_has_sample(waiters, waiter) && waiter->is_long &&
	    (process = process_of(waiters, waiter)))
		waiter_write_wait(waiters, waiter,
				  &(struct taken_sample){ .process = process,
							  .tid = waiter->tid,
							  .weight = 1,
							  .wait = &(struct wait_facts){ 0 } });
	if (waiter_has_sample(waiters, waiter)) {
		write_end(waiters, waiter, time_us, flags);
	} else {
		pool->count++;
		pool->time_us += time_us - waiter->since_us;
	}
	if (waiter->lock)
		lock_watch_leave(&waiters->locks, waiter->lock, waiter->since_us,
				 woken_by(waiter, time_us));
	waiter->lock = NULL;
}

/* The records of two cores can be a moment out of order. */
static uint64_t no_earlier(const struct waiter *waiter, uint64_t time_us)
{
	return time_us > waiter->since_us ? time_us : waiter->since_us;
}

void waiter_change(struct waiters *waiters, struct waiter *waiter, enum waiter_state state,
		   uint64_t time_us, uint32_t flags)
{
	time_us = no_earlier(waiter, time_us);
	if (waiter->state == WAITER_RUNNING)
		waiter->time.running_us += time_us - waiter->since_us;
	else if (waiter->state != WAITER_UNSEEN)
		end_wait(waiters, waiter, time_us, flags);
	waiter->state = state;
	waiter->since_us = time_us;
	waiter->woken_us = waiter->journal = 0;
	waiter->began_earlier = waiter->is_new = waiter->is_long = false;
	waiter->has_changed = true;
}

/* A thread that has no sample would otherwise have no name. */
static void write_name(struct waiters *waiters, struct waiter *waiter, struct process *process)
{
	const struct thread *thread = process_find_thread(process, waiter->tid);
	uint8_t payload[2 * WIRE_MAX_VARINT + TASK_NAME_SIZE];

	if (!thread ||
	    (waiter->named_journal == process->journal && waiter->named_number == process->number &&
	     process->journal && text_equal(waiter->name, thread->name)))
		return;
	recording_write(waiters->recording, process, RECORD_THREAD, payload,
			wire_put_bytes(wire_put(payload, waiter->tid), thread->name,
				       text_length(thread->name)));
	waiter->named_journal = process->journal;
	waiter->named_number = process->number;
	__builtin_memcpy(waiter->name, thread->name, sizeof(waiter->name));
}

void waiter_write_time(struct waiters *waiters, struct waiter *waiter, uint64_t time_us)
{
	struct process *process = process_of(waiters, waiter);
	uint8_t payload[THREAD_TIME_RECORD_MAX];

	time_us = no_earlier(waiter, time_us);
	if (time_us < waiter->time.from_us)
		time_us = waiter->time.from_us;
	if (waiter->state == WAITER_RUNNING)
		waiter_change(waiters, waiter, WAITER_RUNNING, time_us, 0);

	struct thread_time_record record = waiter->time;

	record.from_us = recording_time(waiters->recording, record.from_us);
	record.to_us = recording_time(waiters->recording, time_us);
	if (process) {
		write_name(waiters, waiter, process);
		recording_write(waiters->recording, process, RECORD_THREAD_TIME, payload,
				thread_time_record_put(payload, &record));
	}
	waiter->time = (struct thread_time_record){ .tid = waiter->tid, .from_us = time_us };
	waiter->has_changed = waiter->has_representative = false;
}

static uint64_t reserve_of(const struct waiters *waiters)
{
	const uint64_t wanted = SAMPLE_BYTES + (uint64_t)waiters->count * CLOSING_BYTES;
	const uint64_t most = waiters->recording->settings->max_size / 2;

	return wanted < most ? wanted : most;
}

bool waiters_have_room(const struct waiters *waiters)
{
	return recording_room(waiters->recording) > reserve_of(waiters);
}

bool waiters_have_room_for_old(const struct waiters *waiters)
{
	const uint64_t reserve = reserve_of(waiters);
	const uint64_t quarter = (waiters->recording->settings->max_size - reserve) / 4;
	const uint64_t margin = 3 * quarter < LARGE_SAMPLE_BYTES ? 3 * quarter : LARGE_SAMPLE_BYTES;

	return recording_room(waiters->recording) > reserve + (quarter > margin ? quarter : margin);
}

struct cut {
	struct waiters *waiters;
	uint64_t time_us;
};

static void cut_waiter(struct waiter *waiter, void *arg)
{
	const struct cut *cut = arg;
	const bool was_woken = waiter->state == WAITER_BLOCKED && waiter->woken_us;

	waiter_change(cut->waiters, waiter, was_woken ? WAITER_PREEMPTED : waiter->state,
		      cut->time_us, WAIT_END_UNFINISHED);
	waiter->began_earlier = true;
	waiter_write_time(cut->waiters, waiter, cut->time_us);
}

void waiters_cut(struct waiters *waiters, uint64_t time_us)
{
	waiters_visit(waiters, cut_waiter, &(struct cut){ waiters, time_us });
}
