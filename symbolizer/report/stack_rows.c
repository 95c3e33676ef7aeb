#include "report/stack_rows.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/json.h"
#include "report/threads.h"
#include "report/trace_print.h"

#define NEAR_PERCENT 80.0
/* Below the top of a stack that has no limit, an sp that is further is on another stack. */
#define DEEPEST_UNLIMITED ((uint64_t)1 << 30)

struct gatherer {
	const struct profile *profile;
	stack_rows rows;
	struct map indexes; /* From a recording and a tid to a row. */
};

static struct stack_row *row_for(struct gatherer *gatherer, uint32_t recording, uint32_t index)
{
	const struct thread *thread = &gatherer->profile->threads.at[index];
	bool is_new;
	union map_value *slot = map_insert(&gatherer->indexes, recording, thread->tid, &is_new);

	if (is_new) {
		slot->number = gatherer->rows.count;
		*PUSH(gatherer->rows) = (struct stack_row){
			.recording = &gatherer->profile->recordings.at[recording], .thread = thread
		};
	}
	return &gatherer->rows.at[slot->number];
}

static bool has_overflowed(const struct stack_row *row)
{
	const struct stop_record *stop = &row->recording->stop.record;

	return stop->flags & STOP_AT_STACK_END && stop->tid == row->thread->tid;
}

/* 0 if the trace is not on the row's stack. */
static uint64_t depth_of(const struct stack_row *row, const struct trace *trace)
{
	const struct stack_record *record = &row->record;
	uint64_t top = record->top;

	if (!trace->sp)
		return 0;
	if (!top) {
		for (size_t i = trace->first_on_stack; i < trace->frames.count; i++)
			top = MAX(top, trace->frames.at[i].sp);
		return top > trace->sp ? top - trace->sp : 0;
	}

	const uint64_t limit =
		record->size && !has_overflowed(row) ? record->size : DEEPEST_UNLIMITED;

	return trace->sp < top && top - trace->sp <= limit ? top - trace->sp : 0;
}

static void add_trace(struct gatherer *gatherer, const struct trace *trace)
{
	struct stack_row *row = row_for(gatherer, trace->recording, trace->thread);
	const uint64_t depth = depth_of(row, trace);

	if (depth > row->depth || (!row->deepest && !row->record.top && trace->sp)) {
		row->deepest = trace;
		row->depth = depth;
	}
}

uint64_t stack_row_used(const struct stack_row *row)
{
	const uint64_t flags = row->record.flags;

	return flags & STACK_HAS_TOUCHED && !(flags & STACK_TOUCHED_AT_MOST) ? row->record.touched
									     : row->depth;
}

/* A profile that was written as several files has the same stack in each. */
static void join_files(stack_rows *rows)
{
	struct map firsts = { 0 };
	size_t kept = 0;

	EACH (row, *rows) {
		bool is_new = true;
		const uint64_t thread = row->thread->pid << 32 | (uint32_t)row->thread->tid;
		union map_value *slot =
			row->record.top && !row->recording->stop.record.cause
				? map_insert(&firsts, thread, row->record.top, &is_new)
				: NULL;

		if (is_new) {
			if (slot)
				slot->number = kept;
			rows->at[kept++] = *row;
			continue;
		}

		struct stack_row *first = &rows->at[slot->number];

		if (row->record.touched > first->record.touched)
			first->record = row->record;
		if (row->depth > first->depth) {
			first->deepest = row->deepest;
			first->depth = row->depth;
		}
	}
	rows->count = kept;
	map_deinit(&firsts);
}

/* A thread that has no sample can be chosen only by its name or its id. */
static void apply_filters(stack_rows *rows, const struct report *report)
{
	const struct filter *filter = &report->options->filter;
	const bool needs_samples =
		filter->focus || filter->ignore || filter->process || filter->only_thread;
	struct error ignored;
	struct pattern *pattern =
		filter->thread ? pattern_compile(filter->thread, "thread", &ignored) : NULL;
	struct map sampled = { 0 };
	size_t kept = 0;

	EACH (entry, report->view.entries) {
		const struct thread *thread = &report->profile->threads.at[entry->sample->thread];

		map_add(&sampled, thread->pid, thread->tid);
	}
	EACH (row, *rows) {
		const bool is_named = !filter->thread ||
				      pattern_matches(pattern, row->thread->name) ||
				      strtoull(filter->thread, NULL, 10) == row->thread->tid;

		if (!row->recording->is_base && !row->recording->is_superseded &&
		    (map_find(&sampled, row->thread->pid, row->thread->tid) ||
		     (is_named && !needs_samples)))
			rows->at[kept++] = *row;
	}
	rows->count = kept;
	map_deinit(&sampled);
	pattern_free(pattern);
}

/* A sample can be later than the last look at the pages, and then proves more. */
static void raise_touched(struct stack_row *row)
{
	struct stack_record *record = &row->record;

	if (!(record->flags & STACK_HAS_TOUCHED) || row->depth <= record->touched)
		return;
	record->touched = row->depth;
	record->flags = (record->flags | STACK_TOUCHED_AT_LEAST) & ~(uint64_t)STACK_TOUCHED_AT_MOST;
}

static double share_used(const struct stack_row *row)
{
	return percent((double)stack_row_used(row), (double)row->record.size);
}

static int by_fullness(const void *left, const void *right)
{
	const struct stack_row *a = left, *b = right;

	if (share_used(a) != share_used(b))
		return COMPARE(share_used(b), share_used(a));
	if (stack_row_used(a) != stack_row_used(b))
		return COMPARE(stack_row_used(b), stack_row_used(a));
	return a->recording != b->recording ? COMPARE(a->recording, b->recording)
					    : COMPARE(a->thread->tid, b->thread->tid);
}

stack_rows stack_rows_of(const struct report *report)
{
	struct gatherer gatherer = { .profile = report->profile };

	EACH (extent, report->profile->extents)
		row_for(&gatherer, extent->recording, extent->thread)->record = extent->record;
	EACH (trace, report->profile->traces)
		if (trace->role == TRACE_THREAD || trace->role == TRACE_DEEPEST)
			add_trace(&gatherer, trace);
	apply_filters(&gatherer.rows, report);
	join_files(&gatherer.rows);
	EACH (row, gatherer.rows)
		raise_touched(row);
	SORT(gatherer.rows, by_fullness);
	map_deinit(&gatherer.indexes);
	return gatherer.rows;
}

const char *stack_row_warning(const struct stack_row *row, struct pool *pool)
{
	const char *thread = thread_text(row->thread, pool);

	if (has_overflowed(row))
		return pool_format(pool, "Thread %s has overflowed its stack.", thread);
	if (share_used(row) < NEAR_PERCENT)
		return NULL;
	return pool_format(
		pool, "Thread %s is near its limit: it has used %.0f%% of its stack of %s%s.",
		thread, share_used(row), size_text((int64_t)row->record.size, false).text,
		stack_row_used(row) > row->depth ? ", counted in whole pages" : "");
}

static void print_row_json(FILE *out, const struct report *report, const struct stack_row *row,
			   struct pool *pool)
{
	const struct stack_record *record = &row->record;

	fprintf(out, "{\"pid\":%" PRIu64 ",\"tid\":%" PRIu64, row->thread->pid, row->thread->tid);
	json_text(out, ",", "name", row->thread->name);
	json_number(out, "size", record->size, (int64_t)record->size);
	json_number(out, "touched", record->flags & STACK_HAS_TOUCHED, (int64_t)record->touched);
	json_flag(out, "at_most", record->flags & STACK_TOUCHED_AT_MOST);
	json_flag(out, "at_least", record->flags & STACK_TOUCHED_AT_LEAST);
	json_number(out, "deepest", row->deepest, (int64_t)row->depth);
	json_text(out, ",", "warning", stack_row_warning(row, pool));
	/* Those of a backtrace are in its own member. */
	if (row->deepest && row->deepest->role == TRACE_DEEPEST)
		trace_print_json(out, report, row->deepest);
	fputc('}', out);
}

void stack_rows_print_json(FILE *out, const struct report *report, size_t most)
{
	if (!report->profile->extents.count)
		return;

	stack_rows rows = stack_rows_of(report);
	struct pool pool = { 0 };

	fputs(",\n\"stack_use\":[", out);
	for (size_t i = 0; i < MIN(rows.count, most); i++) {
		fputs(json_comma((ptrdiff_t)i), out);
		print_row_json(out, report, &rows.at[i], &pool);
	}
	fputc(']', out);
	pool_deinit(&pool);
	RELEASE(rows);
}
