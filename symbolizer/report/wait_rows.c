#include "report/wait_rows.h"

#include <string.h>

#include "base/text.h"
#include "profile/kernel.h"
#include "profile/processes.h"
#include "shared/outside_records.h"

/* This many threads that spend this much of their time in one read are a pool that has no work. */
#define POOL_THREADS 3
#define RESTING_SHARE 0.9

/* Two numbers for each step, which are equal for equal chains of frames. */
struct path {
	uint32_t by_name, by_line;
	bool is_whole;
};

struct adder {
	const struct view *view;
	const struct profile *profile;
	struct wait_rows rows;
	bool by_line;
	struct path *paths;
	bool *is_counted; /* By tally. */
	struct map row_index, share_index, times;
	struct pool pool;
};

static uint32_t number_of(struct map *numbers, uint64_t a, uint64_t b)
{
	union map_value *slot = map_slot(numbers, a, b);

	if (!slot->number)
		slot->number = numbers->count;
	return (uint32_t)slot->number;
}

/* Frames are compared by name and not by address, since two builds share no addresses. */
static struct path *find_paths(const struct view *view)
{
	struct path *paths = allocate(view->steps.count, sizeof(*paths));
	struct map names = { 0 }, lines = { 0 };

	for (uint32_t step = 0; step < view->steps.count; step++) {
		const uint32_t caller = view->steps.at[step].caller;
		const struct path above =
			caller == NO_STEP ? (struct path){ .is_whole = true } : paths[caller];
		const uintptr_t name = (uintptr_t)view_function(view, step)->name;
		const struct frame *frame = view_frame(view, step);
		const uint64_t pc = view_location(view, step)->pc;

		paths[step] = (struct path){
			number_of(&names, above.by_name, name),
			number_of(&lines, (uint64_t)frame->line << 32 | above.by_line, name),
			above.is_whole && (pc < PC_FIRST_MARKER || pc == PC_THREAD_START)
		};
	}
	map_deinit(&names);
	map_deinit(&lines);
	return paths;
}

static uint32_t kernel_frame_from(const struct view *view, uint32_t step)
{
	while (step != NO_STEP && kernel_is_call(view->profile, view_location(view, step)) &&
	       *view_function(view, step)->name == '[')
		step = view->steps.at[step].caller;
	return step != NO_STEP && location_is_in_kernel(view->profile, view_location(view, step))
		       ? step
		       : NO_STEP;
}

uint32_t wait_rows_kernel_caller(const struct view *view, uint32_t step)
{
	return kernel_frame_from(view, view->steps.at[step].caller);
}

static uint32_t user_frame_from(const struct view *view, uint32_t step)
{
	while (step != NO_STEP && location_is_in_kernel(view->profile, view_location(view, step)))
		step = view->steps.at[step].caller;
	return step;
}

static struct wait_row *row_of(struct adder *adder, const struct entry *entry,
			       const struct wait_tally *tally)
{
	const struct profile *profile = adder->profile;
	const struct wait_site *site = &profile->waits.sites.at[tally->site];
	const struct process_facts *process = &profile->processes.at[entry->sample->process];
	const uint32_t user = user_frame_from(adder->view, entry->step);
	const uint32_t named = user != NO_STEP ? user : kernel_frame_from(adder->view, entry->step);
	const struct path path = named == NO_STEP ? (struct path){ 0 } : adder->paths[named];
	const bool is_preempted = site->flags & WAIT_PREEMPTED;
	/* A thread is preempted at any line, and two builds do not have the same lines. */
	const struct wait_row row = { .kind = wait_tally_kind(&profile->waits, tally),
				      .call = site->call,
				      .process = process,
				      .user_step = user,
				      .kernel_step = NO_STEP,
				      .has_lines = adder->by_line ||
						   !(is_preempted || adder->view->has_base),
				      .follows_wake_up = tally->is_runnable && !is_preempted,
				      .is_of_kernel_thread = process->flags & PROCESS_KERNEL_THREAD,
				      .is_whole = path.is_whole,
				      .user_stack = site->user_stack };
	const uint64_t key[] = { row.has_lines ? path.by_line : path.by_name,
				 (uint64_t)row.kind << 2 | (uint64_t)row.has_lines << 1 |
					 row.follows_wake_up,
				 (uintptr_t)pool_intern(&adder->pool, row.call ? row.call : ""),
				 profile->has_several_processes && !row.is_of_kernel_thread
					 ? (uintptr_t)process->name
					 : 0 };
	const size_t number = number_of(
		&adder->row_index, (uintptr_t)pool_intern_bytes(&adder->pool, key, sizeof(key)), 0);

	if (number > adder->rows.list.count)
		*PUSH(adder->rows.list) = row;
	return &adder->rows.list.at[number - 1];
}

static struct wait_share *share_of(struct adder *adder, struct wait_row *row,
				   const struct sample *sample)
{
	union map_value *slot = map_slot(&adder->share_index, (uint64_t)(row - adder->rows.list.at),
					 (uint64_t)sample->recording << 32 | sample->thread);

	if (!slot->number) {
		*PUSH(row->shares) = (struct wait_share){
			.thread = &adder->profile->threads.at[sample->thread],
			.times = map_get(&adder->times, sample->recording, sample->thread).pointer
		};
		slot->number = row->shares.count;
	}
	return &row->shares.at[slot->number - 1];
}

static void add_entry(struct adder *adder, const struct entry *entry)
{
	const struct sample *sample = entry->sample;
	const struct wait_tally *tally = &adder->profile->waits.tallies.at[sample->tally - 1];
	const bool is_base = adder->profile->recordings.at[sample->recording].is_base;
	const int64_t time_us = view_value(adder->view, entry, WAITS_MICROSECONDS);
	struct wait_row *row = row_of(adder, entry, tally);
	struct wait_share *share = share_of(adder, row, sample);

	adder->rows.count += view_value(adder->view, entry, WAITS_COUNT);
	row->time_us += time_us;
	row->gross_us += (uint64_t)ABS(time_us);
	share->time_us += time_us;
	if ((uint64_t)ABS(time_us) >= row->largest_us) {
		row->largest_us = (uint64_t)ABS(time_us);
		row->kernel_step = kernel_frame_from(adder->view, entry->step);
	}
	/* On a timeline, one tally has many samples. */
	if (adder->is_counted[sample->tally - 1])
		return;
	adder->is_counted[sample->tally - 1] = true;

	const int64_t count = is_base ? -(int64_t)tally->count : (int64_t)tally->count;

	row->count += count;
	share->count += count;
	row->longest_us = MAX(row->longest_us, is_base ? 0 : tally->longest_us);
	row->unfinished_us += tally->unfinished_us;
	row->holds_lock |= tally->holds_lock;
	row->is_estimate |= tally->is_estimate;
	adder->rows.is_estimate |= tally->is_estimate;
}

static bool awaits_events(const char *call)
{
	return call &&
	       (strstr(call, "poll") || strstr(call, "select") || starts_with(call, "accept"));
}

static bool gives_output(const char *call)
{
	return call && (strstr(call, "write") || strstr(call, "send") || strstr(call, "snd") ||
			starts_with(call, "connect"));
}

/* A read can be of the next job or of a reply, and nothing in the call tells which. */
static bool is_resting(const struct profile *profile, const struct wait_row *row)
{
	size_t resting = 0, needed = POOL_THREADS;

	EACH (capture, profile->captures)
		if (capture->is_whole_board)
			needed = 1;
	EACH (share, row->shares)
		resting += share->times && (double)ABS(share->time_us) >
						   RESTING_SHARE * (double)share->times->elapsed_us;
	return resting >= needed ||
	       (double)row->unfinished_us > RESTING_SHARE * (double)row->gross_us;
}

static bool is_idle(const struct profile *profile, const struct wait_row *row)
{
	if (row->holds_lock)
		return false;
	switch (row->kind) {
	case WAIT_KIND_LOCK:
	case WAIT_KIND_PAGE_FAULT:
	case WAIT_KIND_CPU:
	case WAIT_KIND_DISK:
		return false;
	case WAIT_KIND_NETWORK:
	case WAIT_KIND_DEVICE:
	case WAIT_KIND_KERNEL:
		return row->is_of_kernel_thread || awaits_events(row->call) ||
		       (!gives_output(row->call) && is_resting(profile, row));
	case WAIT_KIND_UNKNOWN:
		return !row->call || (!gives_output(row->call) && is_resting(profile, row));
	default:
		return true;
	}
}

static int by_share(const void *left, const void *right)
{
	const struct wait_share *a = left, *b = right;

	return a->time_us != b->time_us ? COMPARE(b->time_us, a->time_us)
					: COMPARE(a->thread->tid, b->thread->tid);
}

static int by_time(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;

	return ABS(a->time_us) != ABS(b->time_us) ? COMPARE(ABS(b->time_us), ABS(a->time_us))
	       : a->kind != b->kind               ? COMPARE(a->kind, b->kind)
						  : COMPARE(a->user_step, b->user_step);
}

struct wait_rows wait_rows_of(const struct view *view, bool by_line)
{
	const struct profile *profile = view->profile;
	struct adder adder = { .view = view,
			       .profile = profile,
			       .by_line = by_line,
			       .paths = find_paths(view),
			       .is_counted = allocate(profile->waits.tallies.count, sizeof(bool)) };
	size_t kept = 0;

	EACH (times, profile->waits.threads)
		if (times->elapsed_us)
			map_slot(&adder.times, times->recording, times->thread)->pointer = times;
	EACH (entry, view->entries)
		if (entry->sample->tally)
			add_entry(&adder, entry);
	EACH (row, adder.rows.list) {
		row->is_idle = is_idle(profile, row);
		SORT(row->shares, by_share);
		if (row->time_us || row->count)
			adder.rows.list.at[kept++] = *row;
		else
			RELEASE(row->shares);
	}
	adder.rows.list.count = kept;
	SORT(adder.rows.list, by_time);
	free(adder.paths);
	free(adder.is_counted);
	map_deinit(&adder.row_index);
	map_deinit(&adder.share_index);
	map_deinit(&adder.times);
	pool_deinit(&adder.pool);
	return adder.rows;
}

void wait_rows_deinit(struct wait_rows *rows)
{
	EACH (row, rows->list)
		RELEASE(row->shares);
	RELEASE(rows->list);
}
