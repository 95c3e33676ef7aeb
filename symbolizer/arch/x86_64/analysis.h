/* Frames of x86-64 code that no table describes, with frame pointers or without. It follows the
 * code from its function's entry, where a symbol gives that, and otherwise onward to a return.
 *
 * Limits: it reads no jump tables, and follows at most 4096 instructions for one address. */
#pragma once

#include "unwind/methods.h"

/* It does not look at the tables. */
unwind_method x86_analyse_frame;

/* Frees `code->analysis`. */
void x86_end_analysis(struct code *code);
