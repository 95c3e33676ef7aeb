/* Names hand-written code, whose symbols often have no size or no type. Such a label names only the
 * routine that starts at it: one that lies inside a routine, or marks an edge, names nothing. */
#pragma once

#include "unwind/code.h"

/* What has been worked out about one module. A zeroed one is empty. */
struct labels {
	struct map routines; /* From a label's address to the label of its routine. */
	struct map called;
	bool has_called;
};

/* The label of the routine that holds `vaddr`, or null. For addresses that no symbol covers. */
const struct symbol *labels_find(struct labels *labels, struct code *code, uint64_t vaddr);

void labels_deinit(struct labels *labels);
