#include "report/graph_nodes.h"

#include <string.h>

#include "report/graph.h"

/* What a row's cost counts for, in the contest for the last nodes. */
static const double weights[OWNERS] = {
	[OWNER_USER] = 1,
	[OWNER_USER_INLINE] = 1.0 / 4,
	[OWNER_LIBRARY] = 1.0 / 16,
	[OWNER_TEMPLATE] = 1.0 / 64,
};
/* For a library's function that the user's code calls: it says what the library was asked. */
#define ENTRY_WEIGHT (1.0 / 4)
/* A factor for a function that passes all its cost on to one other. */
#define WRAPPER_WEIGHT (1.0 / 16)
/* A wrapper is cheap up to this multiple of the least cost that is shown. */
#define CHEAP_FACTOR 4

struct candidate {
	const struct row *row;
	enum owner owner;
	bool is_entry, is_wrapper;
	double score;
};

typedef VECTOR(struct candidate) candidate_list;

static int by_score(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->score != b->score ? COMPARE(b->score, a->score)
				    : strcmp(a->row->label, b->row->label);
}

static candidate_list list_candidates(const struct tree *tree, const enum owner *owners,
				      int64_t least)
{
	edge_list edges = graph_edges(tree, NULL);
	candidate_list list = { 0 };
	size_t kept = 0;

	EACH (row, tree->rows)
		*PUSH(list) =
			(struct candidate){ .row = row, .owner = owners[row - tree->rows.at] };
	for (size_t i = 0; i < edges.count && list.count; i++) {
		const struct edge *edge = &edges.at[i];
		struct candidate *from = &list.at[edge->from - tree->rows.at];
		struct candidate *to = &list.at[edge->to - tree->rows.at];

		from->is_wrapper |= edge->weight == from->row->cumulative;
		to->is_entry |= from->owner <= OWNER_USER_INLINE && to->owner > OWNER_USER_INLINE &&
				ABS(edge->weight) > least;
	}
	EACH (each, list)
		if (row_size(each->row) > least)
			list.at[kept++] = *each;
	list.count = kept;
	RELEASE(edges);
	return list;
}

static double score_of(const struct candidate *candidate)
{
	return (double)row_size(candidate->row) *
	       (candidate->is_entry
			? ENTRY_WEIGHT
			: weights[candidate->owner] * (candidate->is_wrapper ? WRAPPER_WEIGHT : 1));
}

/* Whether it is a library's, has no cost of its own, and is either inlined or a cheap wrapper. */
static bool is_clutter(const struct tree *tree, const struct candidate *candidate, int64_t least)
{
	const struct row *row = candidate->row;

	if (candidate->owner <= OWNER_USER_INLINE || candidate->is_entry || ABS(row->own) > least)
		return false;
	return tree_function(tree, row)->inlined ||
	       (candidate->is_wrapper && row_size(row) / CHEAP_FACTOR <= least);
}

/* Shows up to `room` more of the candidates that have a score, and returns how many. */
static size_t show_best(const struct tree *tree, candidate_list list, size_t room, bool *shown)
{
	size_t count = 0;

	SORT(list, by_score);
	EACH (each, list) {
		bool *is_shown = &shown[each->row - tree->rows.at];

		if (count == room || each->score <= 0)
			break;
		count += !*is_shown;
		*is_shown = true;
	}
	return count;
}

bool *graph_choose_nodes(const struct tree *tree, const enum owner *owners,
			 struct node_limits limits)
{
	bool *shown = allocate(tree->rows.count, sizeof(*shown));
	candidate_list list = list_candidates(tree, owners, limits.least);
	size_t room = limits.most ? limits.most : list.count;
	const bool fills_up = limits.fills_up || list.count <= room;

	/* Self cost comes first. Otherwise, with deep stacks, all the nodes would be callers. */
	EACH (each, list)
		each->score = ABS(each->row->own) > limits.least ? (double)ABS(each->row->own) : 0;
	room -= show_best(tree, list, (room + 1) / 2, shown);
	EACH (each, list)
		each->score = each->owner == OWNER_USER ? (double)row_size(each->row) : 0;
	room -= show_best(tree, list, room - room / 4, shown);
	EACH (each, list)
		each->score =
			fills_up || !is_clutter(tree, each, limits.least) ? score_of(each) : 0;
	show_best(tree, list, room, shown);
	RELEASE(list);
	return shown;
}
