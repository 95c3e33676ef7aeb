/* Frames whose size depends on something that the code does not show: the length of an SVE vector,
 * or the bytes that were skipped to align sp. The offsets of such a frame count that amount as
 * STRETCH bytes, so that they can be added and compared like any others. */
#pragma once

#include "dwarf/frame_rule.h"

/* The fixed part of such a frame must be smaller than half of this. */
#define STRETCH (1 << 20)

/* A rule's `stretch` is 0, or this, or else the mask of the address bits that were cleared. */
#define STRETCH_BY_VECTOR 255
/* For vectors, STRETCH stands for an eighth of one, which is the size of a predicate. DWARF's
 * register VG, the number of 64-bit granules in a vector, has that same value. */
#define STRETCHES_PER_VECTOR 8
#define LONGEST_VECTOR 256

/* The rule that results if the unknown amount is `bytes`. */
struct frame_rule stretch_resolve(const struct frame_rule *rule, int32_t bytes);

/* Makes the rule a plain one if none of its offsets depends on that amount. */
void stretch_drop_if_unused(struct frame_rule *rule);
