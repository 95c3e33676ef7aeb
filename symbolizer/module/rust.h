/* Rust's symbols, in the legacy mangling, which passes for C++, and in v0. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

/* The length of the symbol without the suffixes that LLVM adds, or 0 if it is not Rust's. */
size_t rust_symbol_length(const char *name);

/* Whether a demangled name has parts that only Rust writes. */
bool rust_is_readable_name(const char *text);

/* A legacy name leaves out generic arguments and the numbers of closures. This adds them to `name`
 * from `plain`, the function's name in DWARF. Null if there is nothing to add. */
const char *rust_with_arguments(const char *name, const char *plain, struct pool *pool);
