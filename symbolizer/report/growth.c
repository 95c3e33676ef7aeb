/* --growth: the stacks that hold more from one heap dump to the next. */
#include "base/text.h"
#include "report/formats.h"
#include "report/series.h"

#define SITES 20
#define CALLERS 8

struct site {
	uint32_t node;
	int64_t *values; /* Indexed by dump. */
	int64_t growth;
	size_t rises;
	bool is_steady;
};

typedef VECTOR(struct site) site_list;

static int by_growth(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	if (a->is_steady != b->is_steady)
		return COMPARE(b->is_steady, a->is_steady);
	return a->growth != b->growth ? COMPARE(b->growth, a->growth) : COMPARE(a->node, b->node);
}

/* A cache that filled up early has grown, but does not keep growing. */
static void judge(struct site *site, size_t dumps)
{
	const int64_t *values = site->values;

	site->growth = values[dumps - 1] - values[0];
	for (size_t i = 1; i < dumps; i++)
		site->rises += values[i] > values[i - 1];
	site->is_steady = site->growth > 0 && 2 * site->rises >= dumps - 1 &&
			  values[dumps - 1] > values[(dumps - 1) * 2 / 3];
}

static site_list find_sites(struct tree *tree, const struct recording **run, size_t dumps)
{
	const struct view *view = tree->view;
	size_t *dump_numbers = allocate(view->profile->recordings.count, sizeof(*dump_numbers));
	size_t *site_of = allocate(tree->nodes.count, sizeof(*site_of));
	site_list sites = { 0 };

	for (size_t i = 0; i < dumps; i++)
		dump_numbers[run[i] - view->profile->recordings.at] = i + 1;
	EACH (entry, view->entries) {
		uint32_t node = tree->step_nodes[entry->step];
		size_t dump_number = dump_numbers[entry->sample->recording];

		if (!dump_number)
			continue;
		if (!site_of[node]) {
			*PUSH(sites) =
				(struct site){ .node = node,
					       .values = pool_allocate(&tree->pool,
								       dumps * sizeof(int64_t)) };
			site_of[node] = sites.count;
		}
		sites.at[site_of[node] - 1].values[dump_number - 1] +=
			entry->sample->values[view->type];
	}
	EACH (site, sites)
		judge(site, dumps);
	SORT(sites, by_growth);
	free(dump_numbers);
	free(site_of);
	return sites;
}

static void print_site(FILE *out, const struct report *report, const struct tree *tree,
		       const struct site *site, size_t dumps)
{
	uint32_t node = site->node;

	fprintf(out, "%10s %-6s %4zu/%-4zu %10s %10s ", report_size(report, site->growth).text,
		site->is_steady ? "steady" : "-", site->rises, dumps - 1,
		report_size(report, site->values[0]).text,
		report_size(report, site->values[dumps - 1]).text);
	for (size_t depth = 0; node != NO_NODE; node = tree->nodes.at[node].parent, depth++) {
		bool is_cut = depth > CALLERS && !report->options->stacks;

		fprintf(out, "%*s", depth ? 52 : 0, "");
		text_print(out,
			   is_cut ? "... (--stacks shows all)"
				  : tree->rows.at[tree->nodes.at[node].row].label,
			   "");
		fputc('\n', out);
		if (is_cut)
			break;
	}
}

static void print_run(FILE *out, const struct report *report, struct tree *tree,
		      const struct recording **run, size_t dumps)
{
	double most = report->options->nodecount < 0 ? SITES : report->options->nodecount;
	site_list sites = find_sites(tree, run, dumps);
	int64_t first = 0, last = 0;
	size_t growing = 0;

	EACH (site, sites) {
		first += site->values[0];
		last += site->values[dumps - 1];
	}
	fprintf(out, "Growth of %s from %s to %s, over %zu dumps from ",
		report->profile->kind.types[report->view.type].name,
		report_size(report, first).text, report_size(report, last).text, dumps);
	text_print(out, run[0]->path, "");
	fputs(" to ", out);
	text_print(out, run[dumps - 1]->path, "");
	fprintf(out, "\n%10s %-6s %-9s %10s %10s %s\n", "growth", "trend", "  rises", "first",
		"last", "call site");
	EACH (site, sites)
		if (site->growth > 0 && ((double)++growing <= most || most == 0))
			print_site(out, report, tree, site, dumps);
	if (!growing)
		fputs("No call site has grown.\n", out);
	else if (most != 0 && (double)growing > most)
		fprintf(out, "%zu more have grown; --nodecount=0 shows all.\n",
			growing - (size_t)most);
	RELEASE(sites);
}

static int64_t total_of(const struct view *view, const struct recording *dump)
{
	int64_t total = 0;

	EACH (entry, view->entries)
		if (&view->profile->recordings.at[entry->sample->recording] == dump)
			total += entry->sample->values[view->type];
	return total;
}

/* The last dump is usually the one at exit, after the destructors have freed what grew. */
static size_t count_before_teardown(const struct report *report, const struct recording **run,
				    size_t dumps)
{
	if (dumps < 3 ||
	    total_of(&report->view, run[dumps - 1]) >= total_of(&report->view, run[dumps - 2]) / 2)
		return dumps;
	notice(report->notices,
	       "%s is left out: it holds less than half of the dump before it, as when a program "
	       "frees its memory at exit",
	       run[dumps - 1]->path);
	return dumps - 1;
}

bool growth_write(FILE *out, const struct report *report, struct error *err)
{
	enum granularity granularity = report->options->granularity;
	dump_list dumps = series_order(report->profile);
	struct tree tree;
	bool found = false;

	tree_build(&tree, &report->view,
		   (struct labelling){ .granularity =
					       granularity == BY_FUNCTION ? BY_LINE : granularity,
				       .mark_inlined = true });
	for (size_t first = 0, length; first < dumps.count; first += length) {
		length = series_run_length(dumps, first);
		if (length > 1)
			print_run(out, report, &tree, dumps.at + first,
				  count_before_teardown(report, dumps.at + first, length));
		else
			notice(report->notices,
			       "%s: it is the only dump of its process, so it shows no growth",
			       dumps.at[first]->path);
		found |= length > 1;
	}
	RELEASE(dumps);
	tree_deinit(&tree);
	return found ||
	       fail(err,
		    "--growth needs two or more heap dumps of one process, such as app.*.heap");
}
