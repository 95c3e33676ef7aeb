/* --locks: any deadlocks, and then a row for each lock, with its waiters and its holders. */
#include <inttypes.h>

#include "base/text.h"
#include "report/formats.h"
#include "report/lock_summary.h"
#include "report/lock_words.h"
#include "report/threads.h"
#include "report/trace_print.h"
#include "shared/outside_records.h"

#define USUAL_ROWS 20
/* Of each list below a row, unless --stacks asks for all. */
#define USUAL_ITEMS 5
#define LEAST_SHARE 0.005
#define THREADS_NAMED 3

struct table {
	FILE *out;
	const struct report *report;
	struct lock_rows rows;
	bool is_backtrace; /* Its amounts are numbers of threads. */
	unsigned doubts;   /* The bits of those that have been printed. */
	struct pool pool;
};

static const char *amount_text(struct table *table, double us)
{
	return table->is_backtrace
		       ? pool_format(&table->pool, "%.0f", us)
		       : pool_intern(&table->pool,
				     report_time(table->report, (int64_t)(us + 0.5)).text);
}

/* `total` may be null. */
static void print_line(struct table *table, double us, double whole, const struct wait_total *total,
		       int indent, const char *text)
{
	fprintf(table->out, "%10s %5.1f%%", amount_text(table, us), percent(us, whole));
	if (!table->is_backtrace && total)
		fprintf(table->out, " %8.0f %10s", total->count,
			amount_text(table, (double)total->longest_us));
	else if (!table->is_backtrace)
		fprintf(table->out, " %8s %10s", "", "");
	fprintf(table->out, "  %*s", indent, "");
	text_print(table->out, text, "");
	fputc('\n', table->out);
}

/* Whether to print the item at `index` of a list that has the longest first. One that is left over
 * takes no more room than the line that would stand for it. */
static bool is_shown(const struct table *table, size_t index, size_t count, double us, double whole)
{
	return table->report->options->stacks || !index || index + 1 == count ||
	       (index < USUAL_ITEMS && us >= LEAST_SHARE * whole);
}

static void print_rest(struct table *table, double us, double whole, size_t count, int indent)
{
	if (count)
		print_line(table, us, whole, NULL, indent,
			   pool_format(&table->pool, "... %zu more, which --stacks lists", count));
}

static const char *threads_text(struct table *table, const struct lock_site *site)
{
	const size_t count = site->threads.count;
	const char *text = count == 1 ? "thread " : "threads ";

	for (size_t i = 0; i < MIN(count, THREADS_NAMED); i++)
		text = pool_format(
			&table->pool, "%s%s%s", text, i ? ", " : "",
			thread_text(&table->report->profile->threads.at[site->threads.at[i]],
				    &table->pool));
	return count > THREADS_NAMED
		       ? pool_format(&table->pool, "%s and %zu more", text, count - THREADS_NAMED)
		       : text;
}

static void print_stack(struct table *table, uint32_t place)
{
	if (table->report->options->stacks && place != NO_PLACE)
		user_stack_print(table->out, table->report,
				 table->rows.places.list.at[place].stack);
}

static void print_sites(struct table *table, const struct lock_row *row)
{
	double left = row->total.us;
	size_t shown = 0;

	EACH (site, row->sites) {
		const struct function *callee = table->rows.places.list.at[site->place].callee;

		if (!is_shown(table, shown, row->sites.count, site->total.us, row->total.us))
			break;
		shown++;
		print_line(
			table, site->total.us, row->total.us, &site->total, 2,
			pool_format(&table->pool, "waited for in %s%s, by %s",
				    lock_place_text(&table->rows, site->place, true, &table->pool),
				    callee && !row->lock->sort
					    ? pool_format(&table->pool, " (%s)", callee->brief)
					    : "",
				    threads_text(table, site)));
		print_stack(table, site->place);
		left -= site->total.us;
	}
	print_rest(table, left, row->total.us, row->sites.count - shown, 2);
}

static void print_holder(struct table *table, const struct holder_tally *holder, double whole)
{
	const enum holder_doubt doubt = holder->who.doubt;
	double left = holder->us;
	size_t shown = 0;

	table->doubts |= 1u << doubt;
	print_line(table, holder->us, whole, NULL, 2,
		   doubt ? pool_format(&table->pool, "holder unknown, since %s",
				       holder_doubt_text(doubt))
			 : pool_format(&table->pool, "held by %s",
				       holder_text(&table->rows.all->locks, &holder->who,
						   &table->pool)));
	EACH (activity, holder->activities) {
		if (!is_shown(table, shown, holder->activities.count, activity->us, whole))
			break;
		shown++;
		print_line(table, activity->us, whole, NULL, 4,
			   activity_text(&table->rows, activity, &table->pool));
		print_stack(table, activity->place);
		left -= activity->us;
	}
	print_rest(table, left, whole, holder->activities.count - shown, 4);
}

static const char *row_title(struct table *table, const struct lock *lock)
{
	const struct recording *recording = &table->report->profile->recordings.at[lock->recording];
	const char *text =
		pool_format(&table->pool, "%s (%s%s", lock->name.text,
			    lock->type == FUTEX_PRIORITY_MUTEX ? "priority-inheriting " : "",
			    lock_sort_name(lock->sort));

	if (lock->name.is_symbol)
		text = pool_format(&table->pool, "%s in %s", text,
				   profile_module_name(lock->name.module));
	if (!lock->name.module || table->report->profile->recordings.count > 1)
		text = pool_format(&table->pool, "%s, process %" PRIu64 " \"%s\"", text, lock->pid,
				   recording->name ?: UNNAMED_PROCESS);
	return pool_format(&table->pool, "%s)", text);
}

static void print_row(struct table *table, struct lock_row *row)
{
	lock_row_fill(&table->rows, row);

	string_list summary = lock_summary(&table->rows, row, &table->pool);
	double left = row->total.us;
	size_t shown = 0;

	fputc('\n', table->out);
	print_line(table, row->total.us, table->rows.us, &row->total, 0,
		   row_title(table, row->lock));
	print_sites(table, row);
	EACH (holder, row->holders) {
		if (!is_shown(table, shown, row->holders.count, holder->us, row->total.us))
			break;
		shown++;
		print_holder(table, holder, row->total.us);
		left -= holder->us;
	}
	print_rest(table, left, row->total.us, row->holders.count - shown, 2);
	EACH (line, summary) {
		fputs("  => ", table->out);
		text_print(table->out, *line, "");
		fputc('\n', table->out);
	}
	RELEASE(summary);
}

static void print_notes(struct table *table)
{
	uint64_t notes = 0;

	EACH (capture, table->report->profile->captures)
		notes |= capture->notes;
	if (notes & (OUTSIDE_WAITS_ESTIMATED | OUTSIDE_WAITS_THINNED))
		fprintf(table->out, "\n%s, so the counts and the longest waits are estimates.\n",
			notes & OUTSIDE_WAITS_ESTIMATED ? "The waits were sampled through /proc"
							: "Only some of the waits were kept");
	lock_advice_print(table->out, table->doubts, table->is_backtrace);
}

static void print_rows(struct table *table)
{
	const double most = table->report->options->nodecount;
	const size_t count = table->rows.list.count;
	const size_t shown = MIN(count, most > 0 ? (size_t)most : most < 0 ? USUAL_ROWS : count);

	if (table->is_backtrace)
		fprintf(table->out, "Total: %.0f %s for %zu lock%s\n%10s %6s  Lock\n",
			table->rows.us, table->rows.us == 1 ? "thread waits" : "threads wait",
			count, count == 1 ? "" : "s", "Threads", "%");
	else
		fprintf(table->out, "Total: %s waited for %zu lock%s\n%10s %6s %8s %10s  Lock\n",
			amount_text(table, table->rows.us), count, count == 1 ? "" : "s", "Waited",
			"%", "Waits", "Longest");
	for (size_t i = 0; i < shown; i++)
		print_row(table, &table->rows.list.at[i]);
	print_notes(table);
	if (shown < count)
		notice(table->report->notices,
		       "%zu of the %zu locks are left out; --nodecount=0 shows all", count - shown,
		       count);
}

/* In a stripped static program, nothing may tell a lock from a condition. */
static void remark_on_futexes(const struct report_locks *all)
{
	double us = 0;

	for (size_t i = 0; i < all->locks.wait_count && !all->locks.traces.count; i++) {
		const struct wait *wait = &all->locks.waits[i];

		if (wait->kind == WAIT_KIND_FUTEX && !locks_lock_of(&all->locks, wait) &&
		    report_locks_keep(all, wait))
			us += (double)wait->blocked_us * wait->scale;
	}
	if (us > 0)
		notice(all->report->notices,
		       "%s of waits are on futexes that nothing shows to be locks, and have no "
		       "row. "
		       "--waits lists them",
		       report_time(all->report, (int64_t)us).text);
}

bool locks_write(FILE *out, const struct report *report, struct error *err)
{
	struct report_locks all;
	struct table table = { .out = out,
			       .report = report,
			       .is_backtrace = report->profile->kind.is_backtrace };

	EACH (recording, report->profile->recordings)
		if (recording->has_names)
			return fail(err,
				    "%s: this format keeps no locks or holders. Give --locks the "
				    "file that crossprof-agent wrote",
				    recording->path);
	report_locks_init(&all, report);
	lock_rows_build(&table.rows, &all);
	deadlocks_print(out, &all, NULL);
	if (table.rows.list.count)
		print_rows(&table);
	else
		fprintf(out,
			"No thread was seen to wait for a lock. --%s shows what they wait for.\n",
			table.is_backtrace ? "backtrace" : "waits");
	remark_on_futexes(&all);
	lock_rows_deinit(&table.rows);
	report_locks_deinit(&all);
	pool_deinit(&table.pool);
	return true;
}
