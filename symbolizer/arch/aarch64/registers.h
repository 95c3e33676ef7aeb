/* DWARF's numbers for aarch64's special registers. */
#pragma once

#define AARCH64_FP 29
#define AARCH64_LR 30
#define AARCH64_SP 31 /* In most fields of an instruction, this number is the zero register. */
#define AARCH64_PC 32
