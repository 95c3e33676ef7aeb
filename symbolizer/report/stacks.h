/* Lists stacks one by one, with their addresses. */
#pragma once

#include "report/report.h"

enum leak {
	LEAK_NONE,
	LEAK_DIRECT,
	LEAK_INDIRECT, /* Only other leaked blocks point to it. */
};

struct stack_sum {
	uint32_t step;
	enum leak leak;
	int64_t values[MAX_VALUES];
	int64_t count;
};

typedef VECTOR(struct stack_sum) stack_list;

/* The view's stacks that have any value: direct leaks before indirect ones, and then the largest
 * first. The caller frees the list. */
stack_list stacks_add_up(const struct view *view);

/* What --stacks adds to --text. */
void stacks_print(FILE *out, const struct report *report);
