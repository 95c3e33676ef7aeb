/* aarch64, as code analysis sees it. */
#pragma once

#include "analysis/instruction_set.h"

extern const struct instruction_set aarch64_instruction_set;
