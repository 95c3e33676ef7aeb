/*
 * Reads /proc/kallsyms, in steps. The kernel takes a tenth of a second or more to print it, and
 * prints the modules last, so reading it at one go during a recording would lose samples.
 */
#pragma once

#include "recorder/kernel_modules.h"

struct kernel_reading;

/* `core` gets the kernel's own symbols, or is null if only the modules are wanted. Returns null if
 * the file cannot be opened. */
struct kernel_reading *kernel_reading_open(struct kallsyms_joiner *core);

/* Reads about a page. Returns false at the end. */
bool kernel_reading_step(struct kernel_reading *reading);

/* Frees the reading, and replaces `modules`. If they changed meanwhile, lines may be missing, so
 * all then count as added. */
void kernel_reading_close(struct kernel_reading *reading, struct kernel_modules *modules);
