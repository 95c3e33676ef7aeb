/* --compare, as a table and as JSON. docs/comparing.md describes both. */
#include "report/compare.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/comparison.h"
#include "report/fitness.h"
#include "report/formats.h"
#include "report/json.h"

#define LEAST_WIDTH 6 /* That of the columns' titles. */
#define PERCENT_WIDTH 8
#define LARGEST_PERCENT 9999.9

struct ranked {
	double sizes[3]; /* Of its two changes, and of its cost. The first that differs decides. */
	const struct compared_row *row;
};

typedef VECTOR(struct ranked) ranking;

static int by_size(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	for (size_t i = 0; i < COUNT_OF(a->sizes); i++)
		if (a->sizes[i] != b->sizes[i])
			return COMPARE(b->sizes[i], a->sizes[i]);
	return strcmp(a->row->label, b->row->label);
}

static double larger_amount(const struct comparison *comparison, const struct change *change)
{
	return fmax(fabs(comparison_amount(comparison, change, BEFORE)),
		    fabs(comparison_amount(comparison, change, AFTER)));
}

/* The rows that have any cost, the largest change first. The caller frees the list. */
static ranking rank(const struct comparison *comparison)
{
	const struct report_options *options = comparison->report.options;
	ranking rows = { 0 };

	EACH (row, comparison->rows) {
		const double own = comparison_growth(comparison, &row->own);
		const double cumulative = comparison_growth(comparison, &row->cumulative);
		const double first = options->by_cumulative ? cumulative : own;
		const double second = options->by_cumulative ? own : cumulative;

		if (larger_amount(comparison, &row->cumulative) > 0 &&
		    !(options->drop_negative && (first != 0 ? first : second) < 0))
			*PUSH(rows) = (struct ranked){ { fabs(first), fabs(second),
							 larger_amount(comparison, &row->own) },
						       row };
	}
	SORT(rows, by_size);
	return rows;
}

static void cut(const struct comparison *comparison, ranking *rows)
{
	const struct report_options *options = comparison->report.options;
	const double least = options->nodefraction * larger_amount(comparison, &comparison->total);
	size_t kept = 0;

	EACH (each, *rows)
		if (larger_amount(comparison, &each->row->cumulative) >= least &&
		    (options->nodecount <= 0 || (double)kept < options->nodecount))
			rows->at[kept++] = *each;
	rows->count = kept;
}

static struct amount percent_text(const struct change *change)
{
	const double percent = change_percent(change);
	struct amount amount = { "0.0%" };

	if (isinf(percent))
		return (struct amount){ "new" };
	if (fabs(percent) >= 0.05)
		snprintf(amount.text, sizeof(amount.text), "%+.*f%%", percent < LARGEST_PERCENT,
			 percent);
	return amount;
}

static const char *mark_of(const struct comparison *comparison, const struct change *change)
{
	if (!comparison_knows_noise(comparison))
		return change->is_noise ? " " : "?";
	if (comparison->noise == NOISE_NONE && !comparison_has_spread(comparison))
		return " ";
	return change->is_noise ? "~" : " ";
}

struct cells {
	struct amount before, after, growth;
};

static struct cells cells_of(const struct comparison *comparison, const struct change *change)
{
	const struct report *report = &comparison->report;

	return (struct cells){
		report_mean(report, comparison_amount(comparison, change, BEFORE), false),
		report_mean(report, comparison_amount(comparison, change, AFTER), false),
		report_mean(report, comparison_growth(comparison, change), true)
	};
}

static int widen(int width, const struct comparison *comparison, const struct change *change)
{
	const struct cells cells = cells_of(comparison, change);
	const size_t longest = MAX(strlen(cells.before.text), strlen(cells.after.text));

	return MAX(width, (int)MAX(longest, strlen(cells.growth.text)));
}

static void print_change(FILE *out, const struct comparison *comparison,
			 const struct change *change, int width)
{
	const struct cells cells = cells_of(comparison, change);

	if (larger_amount(comparison, change) == 0)
		fprintf(out, "%*s %*s %*s %*s    ", width, ".", width, ".", width, ".",
			PERCENT_WIDTH, ".");
	else
		fprintf(out, "%*s %*s %*s %*s %s  ", width, cells.before.text, width,
			cells.after.text, width, cells.growth.text, PERCENT_WIDTH,
			percent_text(change).text, mark_of(comparison, change));
}

static void print_side(FILE *out, const struct comparison *comparison, enum side side)
{
	const struct profile *profile = comparison->report.profile;

	fputs(side == BEFORE ? "Before: " : "After:  ", out);
	if (comparison->runs[side] > 1)
		fprintf(out, "the mean of %zu runs, such as ", comparison->runs[side]);
	else
		fputs("1 run, ", out);
	EACH (run, profile->runs) {
		if (run->is_base == (side == BEFORE)) {
			text_print(out, run->name, "");
			break;
		}
	}
	fputs(side == AFTER && comparison->report.options->normalize
		      ? ", scaled to the earlier total\n"
		      : "\n",
	      out);
}

static const char *legend_of(const struct comparison *comparison)
{
	if (comparison_has_spread(comparison))
		return comparison->noise == NOISE_SAMPLING
			       ? "~ marks what is within the noise of sampling and the spread of "
				 "the runs."
			       : "~ marks what is within noise, which is the spread of the runs.";
	if (comparison->noise == NOISE_SAMPLING)
		return "~ marks what is within sampling noise. Give several runs a side to count "
		       "their "
		       "spread too.";
	return comparison->noise == NOISE_NONE
		       ? "Every allocation was counted, so these figures are exact."
		       : "? marks each change, since its noise is unknown. Give several runs a "
			 "side to "
			 "measure it.";
}

static void print_heading(FILE *out, const struct comparison *comparison)
{
	const struct change *total = &comparison->total;
	const struct cells cells = cells_of(comparison, total);
	const char *mark = mark_of(comparison, total);

	print_side(out, comparison, BEFORE);
	print_side(out, comparison, AFTER);
	fprintf(out, "Total:  %s -> %s ", cells.before.text, cells.after.text);
	text_print(out, report_mean_unit(&comparison->report), "");
	fprintf(out, ", %s (%s)%s%s\n%s\n\n", cells.growth.text, percent_text(total).text,
		*mark == ' ' ? "" : " ", *mark == ' ' ? "" : mark, legend_of(comparison));
}

static void print_table(FILE *out, const struct comparison *comparison)
{
	ranking rows = rank(comparison);
	int width = LEAST_WIDTH;

	cut(comparison, &rows);
	EACH (each, rows)
		width = widen(widen(width, comparison, &each->row->own), comparison,
			      &each->row->cumulative);
	fprintf(out, "%-*s%s\n", 3 * width + PERCENT_WIDTH + 7, "self", "cumulative");
	for (int i = 0; i < 2; i++)
		fprintf(out, "%*s %*s %*s %*s%s", width, "before", width, "after", width, "change",
			PERCENT_WIDTH, "%", i ? "\n" : "    ");
	EACH (each, rows) {
		print_change(out, comparison, &each->row->own, width);
		print_change(out, comparison, &each->row->cumulative, width);
		text_print(out, each->row->label, "");
		fputc('\n', out);
	}
	RELEASE(rows);
}

/* A function is one row whether or not it is inlined, since two builds may differ in that. */
static bool build(struct comparison *comparison, const struct report *report, struct error *err)
{
	const struct labelling labelling = { .granularity = report->options->granularity,
					     .show_addresses = report->options->show_addresses };

	return comparison_build(comparison, report, labelling, err);
}

bool compare_write(FILE *out, const struct report *report, struct error *err)
{
	struct comparison comparison;
	struct error why;
	const bool built = build(&comparison, report, err);

	if (built) {
		/* A gate gives this reason itself. */
		if (report->options->fail_above < 0 && !fitness_check(&comparison, &why))
			notice(report->notices, "%s", why.text);
		print_heading(out, &comparison);
		print_table(out, &comparison);
	}
	comparison_deinit(&comparison);
	return built;
}

static void print_real(FILE *out, const char *before, const char *key, double number)
{
	if (isfinite(number))
		fprintf(out, "%s\"%s\":%.15g", before, key, number);
	else
		fprintf(out, "%s\"%s\":null", before, key);
}

static void print_change_json(FILE *out, const struct comparison *comparison, const char *key,
			      const struct change *change)
{
	const bool is_known = comparison_knows_noise(comparison);
	const double error = noise_error(&change->sides[BEFORE], &change->sides[AFTER]);

	fprintf(out, ",\"%s\":", key);
	print_real(out, "{", "before", comparison_amount(comparison, change, BEFORE));
	print_real(out, ",", "after", comparison_amount(comparison, change, AFTER));
	print_real(out, ",", "change", comparison_growth(comparison, change));
	print_real(out, ",", "percent", change_percent(change));
	print_real(out, ",", "error", is_known ? error * comparison->scale : NAN);
	print_real(out, ",", "p", is_known ? change_chance(change) : NAN);
	fprintf(out, ",\"within_noise\":%s}",
		!is_known          ? "null"
		: change->is_noise ? "true"
				   : "false");
}

static void print_json(FILE *out, const struct comparison *comparison)
{
	static const char *const sources[] = {
		[NOISE_SAMPLING] = "sampled", [NOISE_NONE] = "exact", [NOISE_UNKNOWN] = "unknown"
	};
	ranking rows = rank(comparison);

	fprintf(out, ",\n\"comparison\":{\"runs_before\":%zu,\"runs_after\":%zu",
		comparison->runs[BEFORE], comparison->runs[AFTER]);
	json_flag(out, "is_normalized", comparison->report.options->normalize);
	json_text(out, ",", "noise", sources[comparison->noise]);
	print_change_json(out, comparison, "total", &comparison->total);
	fputs(",\"rows\":[", out);
	EACH (each, rows) {
		fputs(json_comma(each - rows.at), out);
		json_text(out, "{", "label", each->row->label);
		print_change_json(out, comparison, "own", &each->row->own);
		print_change_json(out, comparison, "cumulative", &each->row->cumulative);
		fputc('}', out);
	}
	fputs("]}", out);
	RELEASE(rows);
}

bool compare_print_json(FILE *out, const struct report *report, struct error *err)
{
	struct comparison comparison;

	if (!report->view.has_base)
		return true;

	const bool built = build(&comparison, report, err);

	if (built)
		print_json(out, &comparison);
	comparison_deinit(&comparison);
	return built;
}
