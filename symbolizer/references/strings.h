/* Tells a string constant from the other data that code refers to. */
#pragma once

#include "unwind/code.h"

/* The string that starts at `vaddr`, or null unless the bytes there clearly are one. It has only
 * printable ASCII, tabs and line ends, and lasts as long as the module, which must have a binary.
 */
const char *references_string_at(struct code *code, uint64_t vaddr);
