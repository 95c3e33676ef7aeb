/* --waits: stacks by the time waited in them, and where each thread's time went. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/deadlock_print.h"
#include "report/formats.h"
#include "report/thread_times.h"
#include "report/wait_stacks.h"

#define MOST_THREADS 12
#define MOST_NAMES 3
#define LEAST_SHARE 0.001

enum {
	HOLDING_UP,
	RUNNABLE,
	IDLE,
	SECTIONS
};

/* Unless the user sets a limit, a section has this many rows, of this many frames. */
static const struct {
	const char *title;
	size_t rows, frames;
} sections[SECTIONS] = {
	[HOLDING_UP] = { "Waits that hold up work", 15, 12 },
	[RUNNABLE] = { "Waiting for a CPU", 5, 5 },
	[IDLE] = { "Other waits, which may be idle", 8, 5 },
};

/* Waking a pool of idle threads can make much waiting for a CPU, so that has its own section. */
static size_t section_of(const struct wait_row *row)
{
	if (row->kind == WAIT_KIND_CPU && (row->follows_wake_up || !row->holds_lock))
		return RUNNABLE;
	return row->is_idle ? IDLE : HOLDING_UP;
}

/* A rise against the base has its sign. */
static struct amount sum_text(const struct report *report, int64_t time_us)
{
	struct amount sum;

	snprintf(sum.text, sizeof(sum.text), "%s%.46s",
		 report->view.has_base && time_us > 0 ? "+" : "",
		 report_time(report, time_us).text);
	return sum;
}

static void print_names(FILE *out, const struct wait_row *row)
{
	struct map seen = { 0 };

	EACH (share, row->shares) {
		if (!*share->thread->name || !map_add(&seen, (uintptr_t)share->thread->name, 0))
			continue;
		fputs(seen.count == 1 ? " " : ", ", out);
		if (seen.count > MOST_NAMES) {
			fputs("...", out);
			break;
		}
		fputc('"', out);
		text_print(out, share->thread->name, "");
		fputc('"', out);
	}
	map_deinit(&seen);
}

/* The base's threads are others than the profile's, and would only double the count. */
static size_t count_threads(const struct wait_row *row)
{
	size_t count = 0;

	EACH (share, row->shares)
		count += share->time_us >= 0;
	return count ? count : row->shares.count;
}

static void print_who(FILE *out, const struct report *report, const struct wait_row *row)
{
	const size_t count = count_threads(row);
	bool has_own_names = false;

	if (count == 1)
		fprintf(out, "; thread %" PRIu64, row->shares.at->thread->tid);
	else
		fprintf(out, "; %zu threads", count);
	print_names(out, row);
	EACH (share, row->shares)
		has_own_names |= share->thread->name != row->process->name;
	if (report->profile->has_several_processes && !row->is_of_kernel_thread && has_own_names) {
		fputs(" of ", out);
		text_print(out, row->process->name, "");
	}
}

static void print_row(FILE *out, const struct report *report, const struct wait_row *row,
		      double whole)
{
	const char *about = row->is_estimate ? "~" : "";
	struct pool pool = { 0 };

	fprintf(out, "%9s %5.1f%% %8s %9s  %s", sum_text(report, row->time_us).text,
		percent((double)row->time_us, whole),
		pool_format(&pool, "%s%s%" PRId64, about,
			    report->view.has_base && row->count > 0 ? "+" : "", row->count),
		row->longest_us ? pool_format(&pool, "%s%s", about,
					      report_time(report, (int64_t)row->longest_us).text)
				: "-",
		wait_kind_name(row->kind));
	if (row->follows_wake_up)
		fputs(" after a wake-up", out);
	if (row->call && strcmp(row->call, wait_kind_name(row->kind)) != 0) {
		fputs(", in ", out);
		text_print(out, row->call, "");
	}
	print_who(out, report, row);
	if (row->holds_lock)
		fputs("; held a lock that others waited for", out);
	fputc('\n', out);
	pool_deinit(&pool);
}

/* A board has dozens of kernel threads, and nearly all their time is idle. */
static bool is_folded(const struct report *report, const struct wait_row *row)
{
	const struct report_options *options = report->options;

	return row->is_idle && row->is_of_kernel_thread && options->nodecount < 0 &&
	       !options->filter.process && !options->filter.thread && !options->filter.focus;
}

struct rest {
	size_t stacks;
	int64_t time_us;
};

static void print_rest(FILE *out, const struct report *report, struct rest rest, double whole,
		       const char *whose)
{
	if (rest.stacks)
		fprintf(out, "%9s %5.1f%% %18s  in %zu %s%s%s; --nodecount=0 lists all\n",
			sum_text(report, rest.time_us).text, percent((double)rest.time_us, whole),
			"", rest.stacks, *whose ? "stack" : "more stack",
			rest.stacks > 1 ? "s" : "", whose);
}

static void print_section(FILE *out, const struct report *report, const struct wait_rows *rows,
			  size_t section)
{
	const struct report_options *options = report->options;
	const double most =
		options->nodecount < 0 ? (double)sections[section].rows : options->nodecount;
	const double share = options->nodefraction >= 0 ? options->nodefraction
			     : options->nodecount < 0   ? LEAST_SHARE
							: 0;
	struct rest all = { 0 }, others = { 0 }, kernel = { 0 };
	double whole = 0, shown = 0, least = 0;

	EACH (row, rows->list) {
		if (section_of(row) != section)
			continue;
		all = (struct rest){ all.stacks + 1, all.time_us + row->time_us };
		whole += fabs((double)row->time_us);
		/* A pool of idle threads would leave no other row a share. */
		least = MAX(least, share * fabs((double)row->shares.at->time_us));
	}
	fprintf(out, "\n%s: %s\n", sections[section].title,
		all.stacks ? sum_text(report, all.time_us).text : "none");
	if (all.stacks)
		fprintf(out, "%9s %6s %8s %9s  kind, system call, threads and stack\n", "time",
			"share", "count", "longest");
	if (options->nodefraction >= 0)
		least = share * whole;
	EACH (row, rows->list) {
		if (section_of(row) != section)
			continue;
		if (is_folded(report, row) || (most > 0 && shown >= most) ||
		    fabs((double)row->time_us) < least) {
			struct rest *rest = is_folded(report, row) ? &kernel : &others;

			*rest = (struct rest){ rest->stacks + 1, rest->time_us + row->time_us };
			continue;
		}
		shown++;
		print_row(out, report, row, whole);
		wait_stack_print(out, &report->view, row,
				 options->stacks ? 0 : sections[section].frames);
	}
	print_rest(out, report, kernel, whole, " of kernel threads");
	print_rest(out, report, others, whole, "");
}

bool waits_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	const struct report_options *options = report->options;
	struct wait_rows rows = wait_rows_of(&report->view, options->granularity == BY_LINE);
	struct report_locks locks;

	report_locks_init(&locks, report);
	deadlocks_print(out, &locks, NULL);
	report_locks_deinit(&locks);
	fprintf(out, "Total: %s off the CPU, in %s%" PRId64 " wait%s%s\n",
		sum_text(report, report->view.total).text, rows.is_estimate ? "about " : "",
		rows.count, rows.count == 1 ? "" : "s",
		report->view.has_base ? ", against the base" : "");
	for (size_t i = 0; i < SECTIONS; i++)
		print_section(out, report, &rows, i);
	thread_times_print(out, report,
			   options->nodecount < 0 ? MOST_THREADS : (size_t)options->nodecount);
	EACH (row, rows.list)
		if (row->kind == WAIT_KIND_LOCK)
			notice(report->notices, "--locks shows who held each lock");
	wait_rows_deinit(&rows);
	return true;
}
