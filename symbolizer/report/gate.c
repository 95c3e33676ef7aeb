#include "report/gate.h"

#include <math.h>
#include <string.h>

#include "report/fitness.h"

/* The chances that equal builds fail by the total, and by any of the functions. */
#define TOTAL_CHANCE 0.002
#define FUNCTIONS_CHANCE 0.003
#define LEAST_SHARE 0.01 /* Of the functions that --normalize chooses without --focus. */
/* A self cost that is so much of the cumulative one needs no test of its own. */
#define NEARLY_ALL 0.9
#define MAX_LISTED 10
#define NOTABLE_LOSS 1.0   /* A percentage. */
#define MOST_EXCUSED 100.0 /* The growth, as a percentage, that unequal runs can excuse. */
#define ROUNDING 1e-9

/* A cost that can fail the gate. */
struct test {
	const struct compared_row *row; /* Null for the total. */
	const struct change *change;
	/* It fails only as evidence that the total has grown. One function has less noise. */
	bool is_evidence;
	double weight, chance;
};

struct gate {
	const struct comparison *comparison;
	const struct report *report;
	double limit;
	double largest_fall; /* Of those that are beyond noise. */
	VECTOR(struct test) tests;
	struct pool pool;
};

static double amount(const struct gate *gate, const struct change *change, enum side side)
{
	return comparison_amount(gate->comparison, change, side);
}

static double both_amounts(const struct gate *gate, const struct change *change)
{
	return amount(gate, change, BEFORE) + amount(gate, change, AFTER);
}

static bool is_above(const struct gate *gate, const struct change *change)
{
	return change_percent(change) > gate->limit + ROUNDING;
}

static double allowed_growth(const struct gate *gate)
{
	return amount(gate, &gate->comparison->total, BEFORE) * gate->limit / 100;
}

/* A cost that is nearly the total adds little to the test of that, so it gets little weight. */
static void add_unfocused(struct gate *gate, const struct compared_row *row,
			  const struct change *change)
{
	const struct report_options *options = gate->report->options;
	const double share = comparison_share(gate->comparison, change);

	if (options->normalize ? !options->filter.focus && share >= LEAST_SHARE
			       : both_amounts(gate, change) > allowed_growth(gate))
		*PUSH(gate->tests) = (struct test){ .row = row,
						    .change = change,
						    .is_evidence = !options->normalize,
						    .weight = share * (1 - share) };
}

/* Costs with the same figures are one test, as for a function and its only callee. */
static void share_chance(struct gate *gate)
{
	/* The total's share is fixed, or else is that of the functions in --focus. */
	const double chance =
		FUNCTIONS_CHANCE + (gate->report->options->normalize ? TOTAL_CHANCE : 0);
	struct map weights = { 0 };
	double sum = 0;

	for (int pass = 0; pass < 2; pass++) {
		EACH (test, gate->tests) {
			union map_value *slot = map_slot(
				&weights,
				hash_bytes(&test->change->sides[BEFORE].sum, sizeof(double)),
				hash_bytes(&test->change->sides[AFTER].sum, sizeof(double)));
			const struct test *first = slot->pointer;

			if (pass) {
				test->chance = chance * first->weight / sum;
			} else if (!first) {
				slot->pointer = test;
				sum += test->weight;
			}
		}
	}
	map_deinit(&weights);
}

static void note_fall(struct gate *gate, const struct change *change)
{
	if (!change->is_noise)
		gate->largest_fall =
			fmax(gate->largest_fall, -comparison_growth(gate->comparison, change));
}

static void choose_tests(struct gate *gate)
{
	const struct comparison *comparison = gate->comparison;
	size_t kept = 0;

	EACH (row, comparison->rows)
		if (row->is_focused)
			*PUSH(gate->tests) = (struct test){ .row = row,
							    .change = &row->cumulative,
							    .weight = comparison_share(
								    comparison, &row->cumulative) };
	EACH (row, comparison->rows) {
		note_fall(gate, &row->own);
		note_fall(gate, &row->cumulative);
		if (!row->is_focused)
			add_unfocused(gate, row, &row->cumulative);
		if (both_amounts(gate, &row->own) <
		    NEARLY_ALL * both_amounts(gate, &row->cumulative))
			add_unfocused(gate, row, &row->own);
	}
	EACH (test, gate->tests)
		if (test->weight > 0)
			gate->tests.at[kept++] = *test;
	gate->tests.count = kept;
	share_chance(gate);
}

/* Work that has only moved, as into a renamed function, is no evidence. */
static bool raises_total(const struct gate *gate, const struct change *change)
{
	const struct comparison *comparison = gate->comparison;
	const struct change *total = &comparison->total;
	const double allowed = allowed_growth(gate);
	const double error = noise_error(&total->sides[BEFORE], &total->sides[AFTER]);

	return comparison_growth(comparison, change) - gate->largest_fall > allowed &&
	       comparison_growth(comparison, total) > fmax(allowed / 2, allowed - 2 * error);
}

static bool fails(const struct gate *gate, const struct test *test)
{
	return is_above(gate, test->change) && change_chance(test->change) <= test->chance &&
	       (!test->is_evidence || raises_total(gate, test->change));
}

static const char *subject_of(struct gate *gate, const struct compared_row *row,
			      const struct change *change)
{
	const struct filter *filter = &gate->report->options->filter;

	if (!row)
		return filter_chooses(filter) ? "the filtered total" : "the total";
	return both_amounts(gate, change) == both_amounts(gate, &row->cumulative)
		       ? row->label
		       : pool_format(&gate->pool, "the self cost of %s", row->label);
}

/* Such as "parse grew by 30.0%, from 660 to 858 samples". */
static const char *describe(struct gate *gate, const struct compared_row *row,
			    const struct change *change)
{
	const double percent = change_percent(change);
	const char *subject = subject_of(gate, row, change);
	const struct amount after = report_mean(gate->report, amount(gate, change, AFTER), false);
	const char *verb = isinf(percent) ? "is new"
			   : percent == 0
				   ? "is unchanged"
				   : pool_format(&gate->pool, "%s by %.1f%%",
						 percent > 0 ? "grew" : "fell", fabs(percent));

	return pool_format(&gate->pool, "%s %s, from %s to %s %s%s", subject, verb,
			   report_mean(gate->report, amount(gate, change, BEFORE), false).text,
			   after.text, unit_after(after, report_mean_unit(gate->report)).text,
			   gate->report->options->normalize ? " at equal totals" : "");
}

/* Of two that grew alike, the smaller is nearer to the cause. */
static int by_growth(const void *left, const void *right)
{
	const struct test *a = left, *b = right;
	const double before[] = { observation_level(&a->change->sides[BEFORE]),
				  observation_level(&b->change->sides[BEFORE]) };
	const double growth[] = { observation_level(&a->change->sides[AFTER]) - before[0],
				  observation_level(&b->change->sides[AFTER]) - before[1] };

	if (growth[0] != growth[1])
		return COMPARE(growth[1], growth[0]);
	return before[0] != before[1] ? COMPARE(before[0], before[1])
				      : strcmp(a->row->label, b->row->label);
}

static bool report_failures(struct gate *gate, const struct test *total)
{
	struct notices *notices = gate->report->notices;
	const bool total_fails = fails(gate, total);
	size_t count = 0;

	if (total_fails)
		notice(notices, "regression: %s. The limit is %g%%",
		       describe(gate, NULL, total->change), gate->limit);
	SORT(gate->tests, by_growth);
	EACH (test, gate->tests)
		if (fails(gate, test) && count++ < MAX_LISTED)
			notice(notices, "regression: %s. %s %g%%%s",
			       describe(gate, test->row, test->change),
			       test->is_evidence ? "That alone is more than" : "The limit is",
			       gate->limit, test->is_evidence ? " of the total" : "");
	if (count > MAX_LISTED)
		notice(notices, "regression: and %zu more, which --compare shows",
		       count - MAX_LISTED);
	return total_fails || count;
}

/* The smallest growth of this cost that would be beyond noise, as a percentage. */
static double least_seen(const struct test *test)
{
	const struct observation *before = &test->change->sides[BEFORE];

	return 100 * noise_least_rise(before, &test->change->sides[AFTER], test->chance) /
	       observation_level(before);
}

static void report_reach(struct gate *gate, const struct test *test)
{
	const char *subject = subject_of(gate, test->row, test->change);
	const double least = least_seen(test);

	if (!(least > gate->limit + 0.05))
		return;
	if (isinf(least))
		notice(gate->report->notices,
		       "too few samples to see a growth of %g%% in %s. Record for longer",
		       gate->limit, subject);
	else
		notice(gate->report->notices,
		       "too few %s to see a growth of %g%% in %s: up to %.1f%% is within noise. "
		       "Record for longer, or give more runs",
		       comparison_has_spread(gate->comparison) ? "samples or runs" : "samples",
		       gate->limit, subject, least);
}

/* The test that has the most power, or null if there is none. */
static const struct test *heaviest_test(const struct gate *gate)
{
	const struct test *heaviest = NULL;

	EACH (test, gate->tests)
		if (!heaviest || test->weight > heaviest->weight)
			heaviest = test;
	return heaviest;
}

static void report_unchosen(struct gate *gate)
{
	const struct comparison *comparison = gate->comparison;
	const struct compared_row *grown = NULL;

	EACH (row, comparison->rows)
		if (!row->is_focused && !row->own.is_noise && is_above(gate, &row->own) &&
		    (!grown || comparison_growth(comparison, &row->own) >
				       comparison_growth(comparison, &grown->own)))
			grown = row;
	if (grown)
		notice(gate->report->notices, "%s. To gate a function, choose it with --focus",
		       describe(gate, grown, &grown->own));
}

static void report_pass(struct gate *gate, const struct test *total)
{
	const struct report_options *options = gate->report->options;
	const struct test *telling = total;

	/* With shares and no filter, the total is the same by definition. */
	if (options->normalize && !filter_chooses(&options->filter)) {
		notice(gate->report->notices,
		       "passed: no function's share grew by more than %g%% and beyond noise",
		       gate->limit);
		telling = heaviest_test(gate);
	} else {
		notice(gate->report->notices, "passed: %s%s. The limit is %g%%",
		       describe(gate, NULL, total->change),
		       is_above(gate, total->change) ? ", which is within noise" : "", gate->limit);
	}
	if (telling)
		report_reach(gate, telling);
	if (!options->normalize)
		report_unchosen(gate);
}

static void report_doubts(const struct gate *gate)
{
	if (!comparison_knows_noise(gate->comparison))
		notice(gate->report->notices,
		       "the noise of this value is unknown with one run a side, so the limit alone "
		       "decides. Give several runs");
	for (enum side side = 0; side < SIDES; side++)
		if (fitness_lost_percent(gate->comparison, side) >=
		    fmax(gate->limit / 2, NOTABLE_LOSS))
			notice(gate->report->notices,
			       "%.0f%% of the %s went unrecorded, which can %s a regression",
			       fitness_lost_percent(gate->comparison, side),
			       side == BEFORE ? "base" : "new runs",
			       side == BEFORE ? "look like" : "hide");
}

/* Files that were wrongly taken for runs of the same work would let any growth pass as noise. */
static bool check_spread(struct gate *gate, struct error *err)
{
	const struct change *total = &gate->comparison->total;

	return !comparison_has_spread(gate->comparison) || !is_above(gate, total) ||
	       change_percent(total) <= MOST_EXCUSED ||
	       fail(err,
		    "%s, but the runs of a side differ too much to prove it. Make sure that each "
		    "does the same work, and that --compare finds as many runs as you made",
		    describe(gate, NULL, total));
}

enum gate_verdict gate_judge(const struct report *report)
{
	struct comparison comparison;
	struct gate gate = { .comparison = &comparison,
			     .report = &comparison.report,
			     .limit = report->options->fail_above };
	const struct test total = { .change = &comparison.total, .chance = TOTAL_CHANCE };
	enum gate_verdict verdict = GATE_UNDECIDED;
	struct error err;

	if (comparison_build(&comparison, report, (struct labelling){ BY_FUNCTION, false, false },
			     &err) &&
	    fitness_check(&comparison, &err)) {
		report_doubts(&gate);
		choose_tests(&gate);
		if (report_failures(&gate, &total))
			verdict = GATE_FAILED;
		else if (check_spread(&gate, &err))
			verdict = GATE_PASSED;
	}
	if (verdict == GATE_PASSED)
		report_pass(&gate, &total);
	if (verdict == GATE_UNDECIDED)
		notice(report->notices, "the gate cannot decide: %s", err.text);
	RELEASE(gate.tests);
	pool_deinit(&gate.pool);
	comparison_deinit(&comparison);
	return verdict;
}
