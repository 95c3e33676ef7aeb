/* ARM and Thumb, as described to code analysis. */
#pragma once

#include "analysis/instruction_set.h"

extern const struct instruction_set arm_instruction_set;
