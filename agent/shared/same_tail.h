/* Compares two arrays from their ends. Each sample does that for the outer part of a stack.
 * Freestanding. */
#pragma once

#include <stddef.h>

/* How many of the `size` bytes before `a` and `b` are equal, counted from there, and rounded down
 * to whole words. Both addresses and `size` must be multiples of sizeof(size_t). */
size_t same_tail(const void *a, const void *b, size_t size);
