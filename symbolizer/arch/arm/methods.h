/* ARM's ways of finding a frame's rule, and its use of code analysis. */
#pragma once

#include "unwind/methods.h"

unwind_method arm_by_exidx, arm_by_analysis, arm_by_known_code;

/* See struct arch. */
bool arm_vectors_rule(uint64_t pc, struct frame_rule *rule);
bool arm_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);
bool arm_add_exits(struct code *code, uint64_t target, address_list *exits);
void arm_end_analysis(struct code *code);
