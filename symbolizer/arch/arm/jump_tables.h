/* The jump tables that gcc and clang put into ARM and Thumb code, right after the jump. */
#pragma once

#include "analysis/speculation.h"

/* See explore_jump_table in struct instruction_set. */
bool arm_explore_jump_table(struct speculation *speculation, uint64_t address,
			    const struct instruction *jump, const struct abstract_state *state);
