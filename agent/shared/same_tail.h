/* Compares two arrays from their ends. Each sample does that three times, for the outer part of a
 * stack. Freestanding. */
#pragma once

#include <stddef.h>

#define SAME_TAIL_BLOCK (4 * sizeof(size_t))

/* How many of the `size` bytes before `a` and `b` are equal, counted from there, and rounded down
 * to whole blocks. Both are aligned as a size_t is. */
size_t same_tail(const void *a, const void *b, size_t size);
