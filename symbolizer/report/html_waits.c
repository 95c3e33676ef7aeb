#include "report/html_waits.h"

#include <inttypes.h>

#include "report/html_locks.h"
#include "report/html_shares.h"
#include "report/json.h"
#include "shared/outside_records.h"

/* page-lanes-model.js has these as WaitMark. */
enum wait_mark {
	MARK_ON_LOCK = 1,
	MARK_BEGAN_EARLIER = 2,
	MARK_UNFINISHED = 4,
	MARK_NO_WAKE_UP = 8,
	MARK_TIMED = 16,
};

/* Each of a thread's names, as indexes in the profile's threads, under its pid and tid. */
struct names {
	struct map first; /* It gives an index plus one, as does `next`. */
	uint32_t *next;
	uint32_t *numbers; /* In the page's list of threads, plus one. */
};

static unsigned marks_of(const struct wait *wait)
{
	return (wait->kind == WAIT_KIND_LOCK ? MARK_ON_LOCK : 0u) |
	       (wait->flags & WAIT_BEGAN_EARLIER ? MARK_BEGAN_EARLIER : 0u) |
	       (wait->end_flags & WAIT_END_UNFINISHED ? MARK_UNFINISHED : 0u) |
	       (wait->end_flags & WAIT_END_NO_WAKE_UP ? MARK_NO_WAKE_UP : 0u) |
	       (wait->flags & WAIT_TIMED ? MARK_TIMED : 0u);
}

static void print_wait(struct wait_writer *writer, const struct lane_wait *each)
{
	const struct wait *wait = each->wait;
	const struct lock *lock = locks_lock_of(writer->locks, wait);
	uint64_t held_us;
	const struct lock *held = locks_held_during(writer->locks, wait, &held_us);
	const int64_t call = wait_writer_text(writer, wait->call);

	fprintf(writer->out, "[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%" PRId64 ",%u,%" PRId64,
		each->from_us, each->woken_us - each->from_us, each->to_us - each->woken_us,
		wait->kind, call, marks_of(wait), page_stacks_add(&writer->stacks, wait->stack));
	if (held || lock)
		fprintf(writer->out, ",%" PRId64, wait_writer_lock(writer, held));
	if (lock) {
		fprintf(writer->out, ",%" PRId64 ",", wait_writer_lock(writer, lock));
		wait_writer_holders(writer, wait);
	}
	fputc(']', writer->out);
}

static struct names names_of(const struct profile *profile, thread_list threads)
{
	struct names names = { .next = allocate(profile->threads.count, sizeof(uint32_t)),
			       .numbers = allocate(profile->threads.count, sizeof(uint32_t)) };

	for (size_t i = profile->threads.count; i--;) {
		union map_value *first = map_slot(&names.first, profile->threads.at[i].pid,
						  profile->threads.at[i].tid);

		names.next[i] = (uint32_t)first->number;
		first->number = i + 1;
	}
	EACH (each, threads)
		names.numbers[each->thread - profile->threads.at] =
			(uint32_t)(each - threads.at) + 1;
	return names;
}

static void print_names(FILE *out, const struct profile *profile, const struct names *names,
			const struct thread *thread)
{
	const uint32_t first = (uint32_t)map_get(&names->first, thread->pid, thread->tid).number;
	string_list earlier = { 0 };
	ptrdiff_t count = 0;

	fputs(",\"threads\":[", out);
	for (uint32_t at = first; at; at = names->next[at - 1]) {
		if (names->numbers[at - 1])
			fprintf(out, "%s%" PRIu32, count++ ? "," : "", names->numbers[at - 1] - 1);
		if (&profile->threads.at[at - 1] != thread && *profile->threads.at[at - 1].name)
			*PUSH(earlier) = profile->threads.at[at - 1].name;
	}
	fputc(']', out);
	json_text(out, ",", "name", thread->name);
	json_texts(out, "other_names", earlier);
	RELEASE(earlier);
}

static uint64_t notes_of(const struct profile *profile, uint32_t recording)
{
	const uint32_t capture = profile->recordings.at[recording].capture;

	return capture ? profile->captures.at[capture - 1].notes : 0;
}

static void print_lane(struct wait_writer *writer, const struct lane *lane, size_t quota)
{
	FILE *out = writer->out;
	ptrdiff_t count = 0;

	fprintf(out, ",\"from_us\":%" PRIu64 ",\"to_us\":%" PRIu64 ",\"count\":%.0f,\"totals\":",
		lane->from_us, lane->to_us, lane->wait_count);
	for (size_t state = 0; state <= LANE_STATES; state++)
		fprintf(out, "%c%.0f", state ? ',' : '[', lane->total_us[state]);
	fputc(']', out);
	if (lane_is_idle(lane))
		json_flag(out, "is_idle", true);
	if (notes_of(writer->locks->profile, lane->recording) & OUTSIDE_WAITS_ESTIMATED)
		json_flag(out, "is_estimated", true);
	fputs(",\"shares\":", out);
	shares_print(out, lane, quota);
	fputs(",\"waits\":[", out);
	EACH (wait, lane->waits) {
		if (!wait->is_single)
			continue;
		fputs(count++ ? "," : "", out);
		print_wait(writer, wait);
	}
	fputc(']', out);
}

/* A group is one process of one file. Each is given as one of its recordings, the last. */
static void print_groups(struct wait_writer *writer, uint32_t *group_of)
{
	const struct profile *profile = writer->locks->profile;
	const uint32_t *file_of = writer->locks->file_of;
	uint32_t *groups = allocate(writer->lanes.list.count, sizeof(*groups));
	size_t group_count = 0;
	struct map numbers = { 0 };
	bool has_files = false;

	EACH (lane, writer->lanes.list) {
		bool is_new;
		union map_value *number =
			map_insert(&numbers, file_of[lane->recording],
				   profile->threads.at[lane->thread].pid, &is_new);

		if (is_new)
			number->number = group_count++;
		groups[number->number] = MAX(groups[number->number], lane->recording);
		group_of[lane - writer->lanes.list.at] = (uint32_t)number->number;
		has_files |= file_of[lane->recording] != file_of[writer->lanes.list.at->recording];
	}
	fputs(",\n\"groups\":[", writer->out);
	for (const uint32_t *group = groups; group < groups + group_count; group++) {
		const struct recording *recording = &profile->recordings.at[*group];

		fprintf(writer->out, "%s{\"pid\":%" PRIu64, json_comma(group - groups),
			recording->pid);
		json_text(writer->out, ",", "name", recording->name ?: UNNAMED_PROCESS);
		json_text(writer->out, ",", "file", has_files ? recording->path : NULL);
		fputc('}', writer->out);
	}
	fputc(']', writer->out);
	free(groups);
	map_deinit(&numbers);
}

static void print_lanes(struct wait_writer *writer, thread_list threads)
{
	const struct profile *profile = writer->locks->profile;
	const size_t quota = shares_quota(&writer->lanes);
	struct names names = names_of(profile, threads);
	uint32_t *group_of = allocate(writer->lanes.list.count, sizeof(*group_of));
	FILE *out = writer->out;

	print_groups(writer, group_of);
	fprintf(out, ",\"omitted_lanes\":%zu,\"lanes\":[", writer->lanes.omitted);
	EACH (lane, writer->lanes.list) {
		const ptrdiff_t index = lane - writer->lanes.list.at;
		const struct thread *thread = &profile->threads.at[lane->thread];

		fprintf(out, "%s{\"group\":%" PRIu32 ",\"tid\":%" PRIu64, json_comma(index),
			group_of[index], thread->tid);
		print_names(out, profile, &names, thread);
		print_lane(writer, lane, quota);
		fputc('}', out);
	}
	fputc(']', out);
	free(group_of);
	free(names.next);
	free(names.numbers);
	map_deinit(&names.first);
}

/* The axis covers all threads, so that it shows where those that the filters keep were not alive.
 */
static void print_recording(FILE *out, const struct profile *profile)
{
	uint64_t from_us = UINT64_MAX, to_us = 0, notes = 0;

	EACH (stretch, profile->history.stretches) {
		if (profile->recordings.at[stretch->recording].is_base)
			continue;
		from_us = MIN(from_us, stretch->record.from_us);
		to_us = MAX(to_us, stretch->record.to_us);
	}
	EACH (wait, profile->history.waits) {
		if (profile->recordings.at[wait->recording].is_base)
			continue;
		from_us = MIN(from_us, wait->start_us);
		to_us = MAX(to_us, wait_resumed_us(wait));
	}
	EACH (capture, profile->captures)
		notes |= capture->is_base ? 0 : capture->notes;
	fprintf(out, "\"from_us\":%" PRIu64 ",\"to_us\":%" PRIu64, MIN(from_us, to_us), to_us);
	json_flag(out, "is_thinned", notes & OUTSIDE_WAITS_THINNED);
}

static void print_kinds(FILE *out)
{
	string_list kinds = { 0 };

	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
		*PUSH(kinds) = wait_kind_name(kind);
	json_texts(out, "kinds", kinds);
	RELEASE(kinds);
}

/* The summary lists only the modules that have a cost, so each sort of cost needs its own. */
static void print_summary(FILE *out, const struct report *report, size_t type)
{
	struct report copy = *report;

	copy.view.type = type;
	copy.view.total = 0;
	copy.view.entries.at = NULL;
	copy.view.entries.count = copy.view.entries.capacity = 0;
	EACH (entry, report->view.entries) {
		const int64_t count = view_value(&report->view, entry, type);

		*PUSH(copy.view.entries) = (struct entry){ entry->sample, entry->step, count };
		copy.view.total += count;
	}
	fputc('{', out);
	json_summary(out, &copy, (thread_list){ 0 });
	fputc('}', out);
	RELEASE(copy.view.entries);
}

void html_print_waits(FILE *out, const struct report *report, thread_list threads)
{
	struct wait_writer writer;

	fputs(",\n\"summaries\":[", out);
	print_summary(out, report, TIME_PERIODS);
	fputc(',', out);
	print_summary(out, report, WAITS_MICROSECONDS);
	fputc(']', out);
	wait_writer_init(&writer, out, report);
	deadlocks_print_json(out, &writer.all);
	fputs(",\n\"waits\":{", out);
	print_recording(out, report->profile);
	print_kinds(out);
	print_lanes(&writer, threads);
	wait_writer_finish(&writer);
	fputc('}', out);
}

void html_print_deadlocks(FILE *out, const struct report *report)
{
	struct report_locks all;

	report_locks_init(&all, report);
	deadlocks_print_json(out, &all);
	report_locks_deinit(&all);
}
