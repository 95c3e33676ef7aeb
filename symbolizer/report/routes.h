/* For each unnamed function, the named functions through which the stacks reach it.
 *
 * A stack counts once, for the nearest named caller of the function's outermost frame in it. So
 * recursion adds nothing, and no share is over 100%. */
#pragma once

#include "report/view.h"

struct route {
	const char *caller; /* Its name in the profile. */
	double weight;
};

struct function_routes {
	VECTOR(struct route) list; /* The heaviest comes first. */
	double weight;             /* It includes the stacks that have no named caller. */
};

struct routes {
	VECTOR(struct function_routes) functions;
	struct map numbers; /* From a function's name to its index, plus one. */
};

/* It goes by the samples that the view keeps, with all their frames, hidden or not. A sample of the
 * base weighs as much as any other. */
void routes_find(struct routes *routes, const struct view *view);
void routes_deinit(struct routes *routes);

/* Null if no stack with any cost has the function. */
const struct function_routes *routes_to(const struct routes *routes,
					const struct function *function);
