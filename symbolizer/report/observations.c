#include "report/observations.h"

#include <math.h>
#include <string.h>

#include "profile/runs.h"
#include "report/counterparts.h"

struct sum {
	double value, variance;
};

/* Each row has two cells, for its self cost and its cumulative cost. The total's comes last. */
struct adder {
	struct comparison *comparison;
	const struct view *view;
	size_t cells;
	uint32_t *rows;              /* From the tree's rows to the comparison's. */
	const struct entry **latest; /* By row: the entry that it has counted last. */
	double *extents;             /* By run. */
	struct sum *of_sides[SIDES];
	struct sum wholes[SIDES]; /* Before any filter. */
	bool is_converted[SIDES];
};

static enum side side_of(const struct run *run)
{
	return run->is_base ? BEFORE : AFTER;
}

/* A block is in a sampled dump with a chance that follows from its size. */
static double heap_variance(const struct sample *sample, size_t type, uint64_t interval)
{
	const size_t first = type < HEAP_INUSE_OBJECTS ? HEAP_ALLOC_OBJECTS : HEAP_INUSE_OBJECTS;
	const double objects = (double)sample->values[first];
	const double bytes = (double)sample->values[first + 1];
	const double value = (double)sample->values[type];

	if (!interval || objects <= 0 || bytes <= 0)
		return 0;
	return value * value / objects / expm1(bytes / objects / (double)interval);
}

/* Periods are worked out from the time, since the model's own are rounded. */
static struct sum sum_of(const struct view *view, const struct sample *sample)
{
	const struct profile *profile = view->profile;
	const double value = (double)sample->values[view->type];

	if (profile->kind.is_time && !view_is_of_waits(view)) {
		const double unit = view->type == TIME_PERIODS ? (double)profile->period_us : 1;

		return (struct sum){ (double)sample->values[TIME_MICROSECONDS] / unit,
				     sample->squares / (unit * unit) };
	}
	if (profile->kind.is_counter)
		return (struct sum){ value,
				     view->type == COUNTER_EVENTS ? sample->squares : value };
	if (!profile->kind.is_allocations)
		return (struct sum){ value, 0 };
	return (struct sum){
		value, heap_variance(sample, view->type,
				     profile->recordings.at[sample->recording].heap.sample_interval)
	};
}

static void add(struct sum *sum, struct sum more)
{
	sum->value += more.value;
	sum->variance += more.variance;
}

static enum noise_source find_noise_source(const struct view *view)
{
	const struct profile_kind *kind = &view->profile->kind;
	enum noise_source source = NOISE_NONE;

	if (!kind->is_allocations)
		return (kind->is_time && !view_is_of_waits(view)) || kind->is_counter
			       ? NOISE_SAMPLING
			       : NOISE_UNKNOWN;
	EACH (recording, view->profile->recordings) {
		if (recording->heap.sample_interval)
			return NOISE_SAMPLING;
		/* A converted dump does not say whether it was sampled. */
		source = recording->has_names ? NOISE_UNKNOWN : source;
	}
	return source;
}

static void list_rows(struct adder *adder, bool is_of_functions)
{
	struct comparison *comparison = adder->comparison;
	struct tree *tree = &comparison->tree;
	struct counterpart *counterparts = is_of_functions ? counterparts_find(tree) : NULL;

	adder->rows = allocate(tree->rows.count, sizeof(*adder->rows));
	for (uint32_t i = 0; i < tree->rows.count; i++) {
		const struct counterpart own =
			counterparts ? counterparts[i]
				     : (struct counterpart){ i, tree->rows.at[i].label, false };

		adder->rows[i] =
			own.row == i ? (uint32_t)comparison->rows.count : adder->rows[own.row];
		if (own.row == i)
			*PUSH(comparison->rows) =
				(struct compared_row){ .label = own.label,
						       .row = &tree->rows.at[i],
						       .is_unnamed_code = own.is_unnamed };
	}
	EACH (step, adder->view->steps) {
		const uint32_t node = tree->step_nodes[step - adder->view->steps.at];

		comparison->rows.at[adder->rows[tree->nodes.at[node].row]].is_focused |=
			adder->view->focused[step->frame];
	}
	free(counterparts);
}

static struct change *change_in(const struct adder *adder, size_t cell)
{
	struct comparison *comparison = adder->comparison;

	if (cell == adder->cells - 1)
		return &comparison->total;
	return cell % 2 ? &comparison->rows.at[cell / 2].cumulative
			: &comparison->rows.at[cell / 2].own;
}

/* A recursive function counts once. */
static void add_entry(struct adder *adder, const struct entry *entry, struct sum *cells)
{
	const struct tree *tree = &adder->comparison->tree;
	const struct sum sum = sum_of(adder->view, entry->sample);
	const uint32_t leaf = tree->step_nodes[entry->step];

	add(&cells[adder->cells - 1], sum);
	add(&cells[2 * (size_t)adder->rows[tree->nodes.at[leaf].row]], sum);
	for (uint32_t node = leaf; node != NO_NODE; node = tree->nodes.at[node].parent) {
		const size_t row = adder->rows[tree->nodes.at[node].row];

		if (adder->latest[row] != entry)
			add(&cells[2 * row + 1], sum);
		adder->latest[row] = entry;
	}
}

static void measure_runs(struct adder *adder)
{
	const struct profile *profile = adder->view->profile;
	const bool by_share = adder->comparison->report.options->normalize;

	EACH (run, profile->runs) {
		adder->comparison->runs[side_of(run)]++;
		adder->extents[run - profile->runs.at] = !by_share;
	}
	EACH (recording, profile->recordings)
		adder->is_converted[recording->is_base ? BEFORE : AFTER] |= recording->has_names;
	EACH (sample, profile->samples) {
		const uint32_t run = run_of_sample(profile, sample);
		const struct sum sum = sum_of(adder->view, sample);

		if (run == NO_RUN)
			continue;
		add(&adder->wholes[side_of(&profile->runs.at[run])], sum);
		adder->extents[run] += by_share ? sum.value : 0;
	}
}

static double weight_of(struct sum sum)
{
	return sum.value > 0 ? sum.variance / sum.value : 0;
}

/* Where a side does not show what its samples weigh, those of the other side are the best guide. */
static double side_weight(const struct adder *adder, size_t cell, enum side side)
{
	const enum side other = side == BEFORE ? AFTER : BEFORE;
	const struct sum own = adder->of_sides[side][cell];
	const double others = weight_of(adder->of_sides[other][cell]);

	if (adder->is_converted[side] && !adder->is_converted[other])
		return fmax(weight_of(own), others > 0 ? others : weight_of(adder->wholes[other]));
	if (own.value > 0)
		return weight_of(own);
	/* In a heap it depends on the size of the site's blocks. */
	if (adder->view->profile->kind.is_allocations && others > 0 &&
	    (adder->wholes[side].variance > 0 || adder->wholes[side].value <= 0))
		return others;
	return weight_of(adder->wholes[side]);
}

static void observe_sums(struct adder *adder)
{
	const struct profile *profile = adder->view->profile;
	const bool by_share = adder->comparison->report.options->normalize;

	EACH (entry, adder->view->entries) {
		const uint32_t run = run_of_sample(profile, entry->sample);

		if (run != NO_RUN)
			add_entry(adder, entry, adder->of_sides[side_of(&profile->runs.at[run])]);
	}
	for (size_t cell = 0; cell < adder->cells; cell++)
		for (enum side side = 0; side < SIDES; side++)
			change_in(adder, cell)->sides[side] = (struct observation){
				.runs = adder->comparison->runs[side],
				.sum = adder->of_sides[side][cell].value,
				.extent = by_share ? adder->wholes[side].value
						   : (double)adder->comparison->runs[side],
				.weight = side_weight(adder, cell, side),
				.is_share = by_share,
			};
}

static int by_run(const void *left, const void *right, void *profile)
{
	const struct entry *const *a = left, *const *b = right;

	return COMPARE(run_of_sample(profile, (*a)->sample), run_of_sample(profile, (*b)->sample));
}

static void observe_scatter(struct adder *adder)
{
	const struct view *view = adder->view;
	const struct profile *profile = view->profile;
	const struct entry **sorted = allocate(view->entries.count, sizeof(*sorted));
	struct sum *cells = allocate(adder->cells, sizeof(*cells));
	size_t next = 0;

	EACH (entry, view->entries)
		sorted[entry - view->entries.at] = entry;
	qsort_r(sorted, view->entries.count, sizeof(*sorted), by_run, (void *)profile);
	memset(adder->latest, 0, adder->comparison->rows.count * sizeof(*adder->latest));
	for (uint32_t run = 0; run < profile->runs.count; run++) {
		memset(cells, 0, adder->cells * sizeof(*cells));
		while (next < view->entries.count &&
		       run_of_sample(profile, sorted[next]->sample) == run)
			add_entry(adder, sorted[next++], cells);
		for (size_t cell = 0; cell < adder->cells; cell++) {
			struct observation *seen =
				&change_in(adder, cell)->sides[side_of(&profile->runs.at[run])];

			seen->scatter += pow(cells[cell].value -
						     observation_level(seen) * adder->extents[run],
					     2);
		}
	}
	free(cells);
	free(sorted);
}

void observations_make(struct comparison *comparison, bool is_of_functions)
{
	const struct view *view = &comparison->report.view;
	struct adder adder = { .comparison = comparison, .view = view };

	list_rows(&adder, is_of_functions);
	adder.cells = 2 * comparison->rows.count + 1;
	adder.latest = allocate(comparison->rows.count, sizeof(*adder.latest));
	adder.extents = allocate(view->profile->runs.count, sizeof(*adder.extents));
	for (enum side side = 0; side < SIDES; side++)
		adder.of_sides[side] = allocate(adder.cells, sizeof(struct sum));
	measure_runs(&adder);
	comparison->noise = find_noise_source(view);
	comparison->scale =
		comparison->report.options->normalize
			? adder.wholes[BEFORE].value / (double)MAX(comparison->runs[BEFORE], 1)
			: 1;
	observe_sums(&adder);
	if (comparison_has_spread(comparison))
		observe_scatter(&adder);
	for (enum side side = 0; side < SIDES; side++)
		free(adder.of_sides[side]);
	free(adder.extents);
	free(adder.latest);
	free(adder.rows);
}
