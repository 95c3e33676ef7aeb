/* Reports by process: the cost of each, and stacks that begin with their process's name. */
#pragma once

#include "report/view.h"

struct process_cost {
	const struct process_facts *process; /* The first, if the row stands for several. */
	int64_t count;
	int64_t kernel; /* The part of `count` whose leaf is in the kernel. */
	size_t members; /* How many processes the row stands for. */
};

typedef VECTOR(struct process_cost) process_list;

/*
 * Returns the processes with samples in the view, the costliest first. The caller frees the list.
 * If `indexes` is not null, it gets each of the profile's processes' index in that list.
 */
process_list processes_rank(const struct view *view, uint32_t *indexes);

/* Joins the small processes that share a name with many others, or with `all` every process of one
 * name, and sorts the list again. */
void processes_group(process_list *list, bool all);

/* Puts its process's name at the root of each stack. The profile must have several processes. */
void processes_root_stacks(struct view *view);

/* Drops the suffix of a name such as main@gawk, unless the view has another `main`. With `by_root`,
 * only one that lies under the same root counts. */
void processes_shorten_names(struct view *view, bool by_root);
