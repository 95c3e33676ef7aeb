/* Names with their namespaces, classes and enclosing functions. GCC gives a C++ function with
 * internal linkage no mangled name, and where it is inlined it has no symbol either. For this
 * directory alone. */
#pragma once

#include "dwarf/reader.h"

/* The full name of the DIE at `offset`, with its template arguments. It lasts as the reader does.
 * Null if the DIE cannot be read. */
const char *qualify_name(struct reader *reader, uint64_t offset);
