/* Analyses as much of a module's ARM code as is asked about, and keeps the results. */
#pragma once

#include "arch/arm/chart.h"
#include "unwind/code.h"

/* The instruction that `vaddr` is a part of, or null. Stores its function, if it is found. */
const struct arm_point *arm_point_at(struct code *code, uint64_t vaddr, enum mode mode,
				     const struct arm_function **function);

/* See struct arch. */
bool arm_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);
void arm_end_analysis(struct code *code);
bool arm_add_exits(struct code *code, uint64_t target, address_list *exits);
