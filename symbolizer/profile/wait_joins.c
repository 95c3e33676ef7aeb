/* Finishes the ledger. It joins what rotated files, and changes of name, have split. */
#include "profile/kernel.h"
#include "profile/processes.h"
#include "profile/wait_books.h"
#include "shared/outside_records.h"

/* A file takes this long at most to follow the one before. */
#define LONGEST_GAP_US 100000

struct joiner {
	struct wait_ledger *ledger;
	struct profile *profile;
	uint32_t *firsts; /* By recording: the first of the same process. */
	struct map names; /* From such a recording and a tid to the thread under its last name. */
};

static uint64_t start_of_file(const struct profile *profile, uint32_t recording)
{
	const struct capture *capture =
		capture_of_recording(profile, &profile->recordings.at[recording]);

	return capture ? capture->from_us : 0;
}

/* A process that a file has just met continues the last of its name in another file. Any later
 * one in the same file follows an exec. */
static void find_firsts(struct joiner *joiner)
{
	const struct profile *profile = joiner->profile;
	struct map latest = { 0 };

	joiner->firsts = allocate(profile->recordings.count, sizeof(*joiner->firsts));
	for (uint32_t i = 0; i < profile->recordings.count; i++) {
		const struct recording *recording = &profile->recordings.at[i];
		bool is_new;
		union map_value *slot = map_insert(&latest, recording->run ^ recording->is_base,
						   (uintptr_t)recording->name, &is_new);

		joiner->firsts[i] =
			is_new || !recording->run ||
					start_of_file(profile, (uint32_t)slot->number) ==
						start_of_file(profile, i)
				? i
				: joiner->firsts[slot->number];
		slot->number = i;
	}
	map_deinit(&latest);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct edge_wait *a = left, *b = right;

	return a->run != b->run   ? COMPARE(a->run, b->run)
	       : a->tid != b->tid ? COMPARE(a->tid, b->tid)
				  : COMPARE(a->wait.start_us, b->wait.start_us);
}

static uint64_t end_of(const struct wait *wait)
{
	return wait->start_us + wait->blocked_us + wait->runnable_us;
}

static bool continues(const struct edge_wait *first, const struct edge_wait *next)
{
	const struct wait *a = &first->wait, *b = &next->wait;

	return first->run == next->run && first->tid == next->tid && a->recording != b->recording &&
	       a->end_flags & WAIT_END_UNFINISHED && b->flags & WAIT_BEGAN_EARLIER &&
	       b->start_us <= end_of(a) + LONGEST_GAP_US && end_of(b) >= end_of(a) &&
	       a->futex == b->futex && (!b->blocked_us || (a->blocked_us && !a->runnable_us));
}

static void add_edges(struct joiner *joiner)
{
	struct wait_ledger *ledger = joiner->ledger;

	EACH (edge, ledger->edges)
		edge->run = joiner->firsts[edge->wait.recording];
	SORT(ledger->edges, by_thread_and_time);
	for (size_t i = 0; i < ledger->edges.count;) {
		struct edge_wait joined = ledger->edges.at[i];
		struct wait *wait = &joined.wait;
		uint32_t tallies[WAIT_PARTS];

		while (++i < ledger->edges.count && continues(&joined, &ledger->edges.at[i])) {
			const struct wait *next = &ledger->edges.at[i].wait;

			if (next->blocked_us)
				wait->blocked_us =
					MAX(wait->blocked_us,
					    next->start_us - wait->start_us + next->blocked_us);
			wait->runnable_us = end_of(next) - wait->start_us - wait->blocked_us;
			wait->end_flags = next->end_flags;
			wait->count += MAX(next->count, 1) - 1;
			joined.holds_lock |= ledger->edges.at[i].holds_lock;
		}
		if (wait_books_add_wait(ledger, *wait, true, tallies) && joined.holds_lock)
			joiner->profile->waits.tallies.at[tallies[wait_sort(wait->flags)]]
				.holds_lock = true;
	}
}

/* The file does not say when a thread ran, so in an excerpt that is what its waits leave. */
static uint64_t running_time(const struct thread_times *times, const struct whole_times *whole)
{
	const uint64_t waiting_us = times->blocked_us + times->runnable_us;

	if (times->elapsed_us == whole->elapsed_us)
		return whole->running_us;
	if (times->elapsed_us <= waiting_us || whole->elapsed_us <= whole->waiting_us)
		return 0;
	return MIN(times->elapsed_us - waiting_us,
		   wait_books_share(whole->running_us, times->elapsed_us - waiting_us,
				    whole->elapsed_us - whole->waiting_us));
}

static void join_times(struct joiner *joiner)
{
	struct profile *profile = joiner->profile;
	struct wait_ledger *ledger = joiner->ledger;
	struct map rows = { 0 };
	VECTOR(uint64_t) named_at = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < profile->waits.threads.count; i++) {
		struct thread_times times = profile->waits.threads.at[i];
		const struct whole_times whole = ledger->whole_times.at[i];
		const uint64_t tid = profile->threads.at[times.thread].tid;
		const uint64_t at_us = start_of_file(profile, times.recording);
		bool is_new;

		times.thread = profile_last_name(profile, times.recording, times.thread);
		times.recording = joiner->firsts[times.recording];

		union map_value *slot = map_insert(&rows, times.recording, tid, &is_new);

		if (is_new) {
			slot->number = count++;
			profile->waits.threads.at[slot->number] =
				(struct thread_times){ .recording = times.recording };
			ledger->whole_times.at[slot->number] = (struct whole_times){ 0 };
			*PUSH(named_at) = 0;
		}

		struct thread_times *sum = &profile->waits.threads.at[slot->number];
		struct whole_times *whole_sum = &ledger->whole_times.at[slot->number];

		if (named_at.at && at_us >= named_at.at[slot->number]) {
			named_at.at[slot->number] = at_us;
			sum->thread = times.thread;
			map_slot(&joiner->names, times.recording, tid)->number = times.thread;
		}
		sum->elapsed_us += times.elapsed_us;
		sum->blocked_us += times.blocked_us;
		sum->runnable_us += times.runnable_us;
		whole_sum->elapsed_us += whole.elapsed_us;
		whole_sum->running_us += whole.running_us;
		whole_sum->waiting_us += whole.waiting_us;
	}
	profile->waits.threads.count = count;
	EACH (times, profile->waits.threads) {
		times->running_us = running_time(
			times, &ledger->whole_times.at[times - profile->waits.threads.at]);
		times->process = processes_find(profile, times->recording);
	}
	RELEASE(named_at);
	map_deinit(&rows);
}

static void rename_thread(const struct joiner *joiner, uint32_t *recording, uint32_t *thread)
{
	const union map_value *name = map_find(&joiner->names, joiner->firsts[*recording],
					       joiner->profile->threads.at[*thread].tid);

	*recording = joiner->firsts[*recording];
	if (name)
		*thread = (uint32_t)name->number;
}

static void finish_samples(const struct joiner *joiner)
{
	struct profile *profile = joiner->profile;

	EACH (sample, profile->samples) {
		if (!sample->tally)
			continue;

		struct wait_tally *tally = &profile->waits.tallies.at[sample->tally - 1];
		const struct capture *capture =
			capture_of_recording(profile, &profile->recordings.at[sample->recording]);

		/* A converted profile names each sample's process and thread by itself. */
		if (!profile->recordings.at[sample->recording].has_names) {
			rename_thread(joiner, &sample->recording, &sample->thread);
			sample->process = processes_find(profile, sample->recording);
		}
		tally->is_estimate |= capture && capture->notes & OUTSIDE_WAITS_ESTIMATED;
		tally->thread = sample->thread;
		tally->sample = (uint32_t)(sample - profile->samples.at);
	}
	EACH (site, profile->waits.sites)
		site->recording = joiner->firsts[site->recording];
}

#define BY_TIME(name, type, member)                                                                \
	static int name(const void *left, const void *right)                                       \
	{                                                                                          \
		const struct type *a = left, *b = right;                                           \
                                                                                                   \
		return COMPARE(a->member, b->member);                                              \
	}

BY_TIME(waits_by_time, wait, start_us)
BY_TIME(sightings_by_time, holder_sighting, record.time_us)
BY_TIME(stretches_by_time, thread_stretch, record.from_us)
BY_TIME(moments_by_time, cpu_moment, time_us)

static void finish_history(const struct joiner *joiner)
{
	struct wait_history *history = &joiner->profile->history;

	EACH (wait, history->waits) {
		rename_thread(joiner, &wait->recording, &wait->thread);
		wait->sample = joiner->profile->waits.tallies.at[wait->sample].sample;
	}
	EACH (sighting, history->sightings)
		sighting->recording = joiner->firsts[sighting->recording];
	EACH (stretch, history->stretches)
		rename_thread(joiner, &stretch->recording, &stretch->thread);
	EACH (moment, history->moments)
		rename_thread(joiner, &moment->recording, &moment->thread);
	SORT(history->waits, waits_by_time);
	SORT(history->sightings, sightings_by_time);
	SORT(history->stretches, stretches_by_time);
	SORT(history->moments, moments_by_time);
}

/* Which of them a stack gets is known only after naming, and then no location can be added. */
static void add_leaves(struct profile *profile)
{
	const uint32_t mapping = kernel_add_mapping(profile, profile->recordings.at);

	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
		profile->waits.leaves[kind] =
			kernel_add_named(profile, mapping,
					 pool_format(&profile->pool, "[%s]", wait_kind_name(kind)));
}

void wait_ledger_finish(struct wait_ledger *ledger)
{
	struct joiner joiner = { .ledger = ledger, .profile = ledger->profile };

	if (!ledger->profile->kind.has_waits)
		return;
	find_firsts(&joiner);
	add_edges(&joiner);
	join_times(&joiner);
	finish_samples(&joiner);
	finish_history(&joiner);
	if (ledger->profile->waits.tallies.count)
		add_leaves(ledger->profile);
	free(joiner.firsts);
	map_deinit(&joiner.names);
}
