#include "cpu/threads.h"

#include "core/service_wait.h"
#include "core/tasks.h"
#include "core/text.h"

#define CHUNK 256

static struct {
	atomic_uint used;
	unsigned hint, first_free, found;
	unsigned listed; /* How many threads the last scan saw, and the last of them. */
	int last_tid;
	uint32_t scan, round;
	/* Never freed, since a late signal may still read them. */
	struct sampled_thread *chunks[THREADS_MAX / CHUNK + 1];
} threads;

struct sampled_thread *threads_at(unsigned slot)
{
	if (slot >= atomic_load_explicit(&threads.used, memory_order_acquire))
		return NULL;
	return &threads.chunks[slot / CHUNK][slot % CHUNK];
}

struct sampled_thread *threads_next(const struct sampled_thread *thread)
{
	const unsigned used = atomic_load_explicit(&threads.used, memory_order_relaxed);

	for (unsigned slot = thread ? thread->slot + 1u : 0; slot < used; slot++) {
		struct sampled_thread *next = &threads.chunks[slot / CHUNK][slot % CHUNK];

		if (next->tid)
			return next;
	}
	return NULL;
}

void threads_clear(void)
{
	threads.used = threads.first_free = 0;
}

static struct sampled_thread *find(int tid)
{
	const unsigned used = threads.used;

	/* /proc lists threads in the same order each time. */
	for (unsigned i = 0; i < used; i++) {
		if (++threads.hint >= used)
			threads.hint = 0;

		struct sampled_thread *thread =
			&threads.chunks[threads.hint / CHUNK][threads.hint % CHUNK];

		if (thread->tid == tid)
			return thread;
	}
	return NULL;
}

static struct sampled_thread *add(int tid)
{
	unsigned slot = threads.first_free;

	while (slot < threads.used && threads_at(slot)->tid)
		slot++;

	struct sampled_thread **chunk = &threads.chunks[slot / CHUNK];

	if (!*chunk)
		*chunk = sys_allocate(CHUNK * sizeof(**chunk));
	if (!*chunk || slot == THREADS_MAX)
		return NULL;

	struct sampled_thread *thread = *chunk + slot % CHUNK;

	*thread = (struct sampled_thread){ .tid = tid,
					   .slot = (uint16_t)slot,
					   .serial = (uint8_t)(thread->serial + 1),
					   .timer = THREAD_NO_TIMER };
	threads.first_free = slot + 1;
	if (slot == threads.used)
		threads.used = slot + 1;
	return thread;
}

static void read_name(struct sampled_thread *thread)
{
	char text[sizeof(thread->name) + 1] = "";

	if (!tasks_read(thread->tid, "comm", text, sizeof(text)))
		return;
	text[text_length(text) - 1] = '\0';
	__builtin_memcpy(thread->name, text, sizeof(thread->name));
}

void threads_update_name(struct sampled_thread *thread)
{
	if (thread->named_in != threads.round)
		read_name(thread);
	thread->named_in = threads.round;
}

void threads_outdate_names(void)
{
	threads.round++;
}

bool threads_have_changed(void)
{
	return !tasks_are_still(threads.listed, threads.last_tid);
}

static void see_thread(int tid, void *events)
{
	struct sampled_thread *thread = find(tid);
	struct task task;

	if (!thread && (thread = add(tid))) {
		read_name(thread);
		thread->is_agent = text_equal(thread->name, TASKS_AGENT_NAME) &&
				   tasks_describe(tid, &task) && task.is_agent;
		((const struct thread_events *)events)->found(thread);
		threads.found++;
	}
	if (thread)
		thread->scan = threads.scan;
	threads.listed++;
	threads.last_tid = tid;
	service_progress();
}

unsigned threads_scan(const struct thread_events *events)
{
	unsigned program_threads = 0;

	threads.found = threads.listed = 0;
	threads.scan++;
	if (!tasks_list(see_thread, (void *)events))
		return threads.found;
	EACH_THREAD (thread) {
		if (thread->scan == threads.scan) {
			program_threads += !thread->is_agent;
			continue;
		}
		events->ended(thread);
		thread->tid = 0;
		if (thread->slot < threads.first_free)
			threads.first_free = thread->slot;
	}
	capture_set_alone(program_threads == 1);
	if (threads.found && program_threads > 1)
		regions_anticipate();
	return threads.found;
}
