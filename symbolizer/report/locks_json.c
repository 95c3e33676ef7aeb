#include "report/locks_json.h"

#include <inttypes.h>

#include "report/json.h"
#include "report/lock_summary.h"

#define MOST_LOCKS 1000
#define SHORTEST_WAIT_US 1000
#define MOST_WAITS 50000
/* For all listed waits together. */
#define MOST_HOLDS 500000

struct writer {
	FILE *out;
	const struct locks *locks;
	struct lock_rows rows;
	struct pool pool;
};

/* A backtrace has no times. */
static void print_time(struct writer *writer, const char *key, double us)
{
	json_number(writer->out, key, !writer->locks->traces.count, (int64_t)(us + 0.5));
}

static void print_total(struct writer *writer, const struct wait_total *total)
{
	json_number(writer->out, "count", true, (int64_t)(total->count + 0.5));
	print_time(writer, "waited_us", total->us);
	print_time(writer, "longest_us", (double)total->longest_us);
}

/* With no comma before the first member. */
static void print_place(struct writer *writer, uint32_t index, bool with_line)
{
	const struct place *place = index == NO_PLACE ? NULL : &writer->rows.places.list.at[index];
	const struct frame *frame = place ? place->own.frame : NULL;

	json_text(writer->out, "", "function",
		  frame ? frame_walk_function(&place->own)->brief : NULL);
	json_text(writer->out, ",", "file", frame ? frame->file : NULL);
	json_number(writer->out, "line", frame && with_line && frame->line,
		    frame ? frame->line : 0);
	json_text(writer->out, ",", "call", place && place->callee ? place->callee->brief : NULL);
}

static void print_site(struct writer *writer, const struct lock_site *site)
{
	fputc('{', writer->out);
	print_place(writer, site->place, true);
	print_total(writer, &site->total);
	fputs(",\"tids\":[", writer->out);
	EACH (thread, site->threads)
		fprintf(writer->out, "%s%" PRIu64, thread == site->threads.at ? "" : ",",
			writer->locks->profile->threads.at[*thread].tid);
	fputs("]}", writer->out);
}

static void print_who(struct writer *writer, const struct hold *hold)
{
	json_text(writer->out, "{", "unknown", holder_doubt_text(hold->doubt));
	json_number(writer->out, "tid", !hold->doubt, (int64_t)hold->tid);
}

static void print_holder(struct writer *writer, const struct holder_tally *holder)
{
	const struct hold *who = &holder->who;
	FILE *out = writer->out;

	print_who(writer, who);
	json_text(out, ",", "name",
		  who->thread == NO_THREAD ? NULL
					   : writer->locks->profile->threads.at[who->thread].name);
	json_flag(out, "ended", who->has_ended);
	print_time(writer, "held_us", holder->us);
	fputs(",\"doing\":[", out);
	EACH (activity, holder->activities) {
		fprintf(out, "%s{", json_comma(activity - holder->activities.at));
		print_place(writer, activity->place,
			    !activity->is_running && activity->kind != WAIT_KIND_CPU);
		json_text(out, ",", "state",
			  activity_state_text(&writer->rows, activity, &writer->pool));
		print_time(writer, "us", activity->us);
		fputc('}', out);
	}
	fputs("]}", out);
}

static void print_row(struct writer *writer, struct lock_row *row)
{
	FILE *out = writer->out;

	lock_row_fill(&writer->rows, row);

	string_list summary = lock_summary(&writer->rows, row, &writer->pool);

	fputc('{', out);
	lock_print_json(out, writer->locks, row->lock, &writer->pool);
	print_total(writer, &row->total);
	json_texts(out, "summary", summary);
	fputs(",\"waiters\":[", out);
	EACH (site, row->sites) {
		fputs(json_comma(site - row->sites.at), out);
		print_site(writer, site);
	}
	fputs("],\"holders\":[", out);
	EACH (holder, row->holders) {
		fputs(json_comma(holder - row->holders.at), out);
		print_holder(writer, holder);
	}
	fputs("]}", out);
	RELEASE(summary);
}

struct listed_wait {
	uint64_t brevity; /* It is lowest for the longest. */
	uint32_t wait, row;
};

static void print_wait(struct writer *writer, const struct listed_wait *listed, hold_list *holds)
{
	const struct wait *wait = &writer->locks->waits[listed->wait];
	const struct thread *thread = &writer->locks->profile->threads.at[wait->thread];
	FILE *out = writer->out;

	locks_holds_of(writer->locks, wait, holds);
	fprintf(out,
		"{\"lock\":%" PRIu32 ",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64
		",\"start_us\":%" PRIu64 ",\"blocked_us\":%" PRIu64,
		listed->row, thread->pid, thread->tid, wait->start_us, wait->blocked_us);
	json_flag(out, "unfinished", wait->end_flags & WAIT_END_UNFINISHED);
	fputs(",\"holders\":[", out);
	EACH (hold, *holds) {
		fputs(hold == holds->at ? "" : ",", out);
		print_who(writer, hold);
		fprintf(out, ",\"from_us\":%" PRIu64 ",\"to_us\":%" PRIu64 "}", hold->from_us,
			hold->to_us);
	}
	fputs("]}", out);
}

static int longest_first(const void *left, const void *right)
{
	const struct listed_wait *a = left, *b = right;

	return COMPARE(a->brevity, b->brevity) ?: COMPARE(a->wait, b->wait);
}

static void print_waits(struct writer *writer, size_t row_count)
{
	VECTOR(struct listed_wait) waits = { 0 };
	hold_list holds = { 0 };
	size_t count = 0;

	for (uint32_t row = 0; row < row_count; row++)
		EACH (index, writer->rows.list.at[row].total.waits)
			if (writer->locks->waits[*index].blocked_us >= SHORTEST_WAIT_US)
				*PUSH(waits) = (struct listed_wait){
					~writer->locks->waits[*index].blocked_us, *index, row
				};
	SORT(waits, longest_first);
	fputs(",\n\"lock_waits\":[", writer->out);
	for (size_t pieces = 0; count < MIN(waits.count, MOST_WAITS) && pieces < MOST_HOLDS;
	     count++) {
		fputs(json_comma((ptrdiff_t)count), writer->out);
		print_wait(writer, &waits.at[count], &holds);
		pieces += holds.count;
	}
	fprintf(writer->out, "],\"lock_waits_left_out\":%zu", waits.count - count);
	RELEASE(holds);
	RELEASE(waits);
}

static void print_locks(FILE *out, const struct report *report)
{
	struct report_locks all;
	struct writer writer = { .out = out, .locks = &all.locks };

	report_locks_init(&all, report);
	lock_rows_build(&writer.rows, &all);

	const size_t count = MIN(writer.rows.list.count, MOST_LOCKS);

	deadlocks_print_json(out, &all);
	fputs(",\n\"locks\":[", out);
	for (size_t i = 0; i < count; i++) {
		fputs(json_comma((ptrdiff_t)i), out);
		print_row(&writer, &writer.rows.list.at[i]);
	}
	fprintf(out, "],\"locks_left_out\":%zu", writer.rows.list.count - count);
	if (!report->profile->kind.is_backtrace)
		print_waits(&writer, count);
	lock_rows_deinit(&writer.rows);
	report_locks_deinit(&all);
	pool_deinit(&writer.pool);
}

/* The report's own view is of CPU time, unless the user has chosen otherwise. */
bool locks_print_json(FILE *out, const struct report *report, struct error *err)
{
	struct filter filter = report->options->filter;
	struct report of_waits = *report;

	if (report->profile->kind.is_backtrace)
		print_locks(out, report);
	if (!report->profile->kind.has_waits)
		return true;
	filter.value = kind_waits.types[WAITS_MICROSECONDS].name;

	const bool built = view_build(&of_waits.view, report->profile, &filter, err);

	if (built)
		print_locks(out, &of_waits);
	view_deinit(&of_waits.view);
	return built;
}
