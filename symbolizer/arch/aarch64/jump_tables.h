/* Finds the cases of a switch in aarch64 code, as gcc and clang compile it. */
#pragma once

#include "analysis/speculation.h"

/* See explore_jump_table in struct instruction_set. */
bool aarch64_explore_jump_table(struct speculation *speculation, uint64_t address,
				const struct instruction *jump, const struct abstract_state *state);
