/* The ways of finding a frame's rule that only ARM has. */
#pragma once

#include "unwind/methods.h"

unwind_method arm_by_exidx;

/* See struct arch. */
bool arm_vectors_rule(uint64_t pc, struct frame_rule *rule);
