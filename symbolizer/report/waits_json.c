#include "report/waits_json.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/fold.h"
#include "report/json.h"
#include "report/thread_times.h"
#include "report/wait_rows.h"

static void print_thread(FILE *out, const struct thread *thread)
{
	fprintf(out, "{\"pid\":%" PRIu64 ",\"tid\":%" PRIu64, thread->pid, thread->tid);
	json_text(out, ",", "name", thread->name);
}

static void print_frames(FILE *out, const struct view *view, const char *key, uint32_t step,
			 bool in_kernel)
{
	string_list names = { 0 };

	for (; step != NO_STEP;
	     step = in_kernel ? wait_rows_kernel_caller(view, step) : view->steps.at[step].caller)
		*PUSH(names) = view_function(view, step)->brief;
	for (size_t i = 0; i < names.count / 2; i++) {
		const char *inner = names.at[i];

		names.at[i] = names.at[names.count - 1 - i];
		names.at[names.count - 1 - i] = inner;
	}
	json_texts(out, key, names);
	RELEASE(names);
}

static void print_row(FILE *out, const struct view *view, const struct wait_row *row)
{
	fprintf(out, "{\"time_us\":%" PRId64 ",\"count\":%" PRId64, row->time_us, row->count);
	json_number(out, "longest_us", row->longest_us, (int64_t)row->longest_us);
	json_text(out, ",", "kind", wait_kind_name(row->kind));
	json_text(out, ",", "call", row->call);
	json_flag(out, "follows_wake_up", row->follows_wake_up);
	json_flag(out, "is_idle", row->is_idle);
	json_flag(out, "holds_lock", row->holds_lock);
	json_flag(out, "is_estimate", row->is_estimate);
	json_flag(out, "is_whole", row->is_whole);
	json_text(out, ",", "process", row->process->name);
	print_frames(out, view, "frames", row->user_step, false);
	print_frames(out, view, "kernel_frames", row->kernel_step, true);
	fputs(",\"threads\":[", out);
	EACH (share, row->shares) {
		fputs(share == row->shares.at ? "" : ",", out);
		print_thread(out, share->thread);
		fprintf(out, ",\"time_us\":%" PRId64 ",\"count\":%" PRId64 "}", share->time_us,
			share->count);
	}
	fputs("]}", out);
}

static void print_times(FILE *out, const struct view *view)
{
	thread_times_list list = thread_times_rank(view);

	fputs(",\n\"threads\":[", out);
	EACH (each, list) {
		const struct thread_times *times = *each;

		fputs(json_comma(each - list.at), out);
		print_thread(out, &view->profile->threads.at[times->thread]);
		json_text(out, ",", "process", view->profile->processes.at[times->process].name);
		fprintf(out,
			",\"elapsed_us\":%" PRIu64 ",\"running_us\":%" PRIu64
			",\"runnable_us\":%" PRIu64 ",\"blocked_us\":%" PRIu64
			",\"unaccounted_us\":%" PRId64 "}",
			times->elapsed_us, times->running_us, times->runnable_us, times->blocked_us,
			thread_times_unaccounted(times));
	}
	fputc(']', out);
	RELEASE(list);
}

static void print_waits(FILE *out, const struct view *view, bool by_line)
{
	const struct wait_sums *sums = &view->profile->waits;
	struct wait_rows rows = wait_rows_of(view, by_line);

	fprintf(out, ",\n\"waits\":{\"total_us\":%" PRId64 ",\"count\":%" PRId64, view->total,
		rows.count);
	json_flag(out, "is_estimate", rows.is_estimate);
	json_number(out, "lost", true, (int64_t)sums->lost);
	if (sums->whole_percent < 0)
		fputs(",\"whole_percent\":null", out);
	else
		fprintf(out, ",\"whole_percent\":%.1f", sums->whole_percent);
	fputs(",\n\"stacks\":[", out);
	EACH (row, rows.list) {
		fputs(json_comma(row - rows.list.at), out);
		print_row(out, view, row);
	}
	fputc(']', out);
	print_times(out, view);
	fputc('}', out);
	wait_rows_deinit(&rows);
}

bool waits_print_json(FILE *out, const struct report *report, struct error *err)
{
	struct filter filter = report->options->filter;
	struct view view;

	if (!report->profile->kind.has_waits)
		return true;
	filter.value = kind_waits.types[WAITS_MICROSECONDS].name;

	const bool built = view_build(&view, report->profile, &filter, err);

	if (built && report->options->fold_unnamed)
		fold_unnamed(&view);
	if (built)
		print_waits(out, &view, report->options->granularity == BY_LINE);
	view_deinit(&view);
	return built;
}
