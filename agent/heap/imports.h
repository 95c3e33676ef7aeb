/* The slots through which a loaded library calls the functions of others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct imports {
	uintptr_t code, bias;
	uintptr_t relocations, symbols, names;
	size_t relocations_size;
	uintptr_t protected_start, protected_end; /* What the loader has made read-only. */
};

/* Finds the shared library that holds `code`. It takes the loader's lock. */
bool imports_open(struct imports *imports, uintptr_t code);

/* Whether `test` holds for any shared library but the one that holds `code`. It takes the loader's
 * lock too. */
bool imports_any_other(uintptr_t code, bool (*test)(const struct imports *imports));

/* Null if the library does not call `name` through a slot. */
void **imports_find(const struct imports *imports, const char *name);

/* What glibc, which must be the shared library that holds `code`, defines as `name`, or null. It
 * serves where a program has no dlsym, and takes the loader's lock too. */
void *imports_definition(uintptr_t code, const char *name);

/* False, with no change, if the kernel refuses. */
bool imports_replace(const struct imports *imports, void **slot, void *function);
