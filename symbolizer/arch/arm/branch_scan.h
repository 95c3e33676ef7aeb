/* Finds ARM and Thumb branches by their bit patterns, without knowing which code is which. */
#pragma once

#include "analysis/instruction_set.h"

/* Does the work of scan_branches in struct instruction_set. */
size_t arm_scan_branches(const struct code_range *code, uint32_t from, struct direct_branch *found);
