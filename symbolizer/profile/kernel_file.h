/* The file that --kallsyms names: a copy of /proc/kallsyms, or a System.map. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

#define KERNEL_FILE_MAX_SYMBOLS (4u << 20)

struct kernel_function {
	uint64_t start, end;
	const char *name;
	const char *module; /* It is empty for the kernel itself. */
};

/* Its strings are interned in its pool. A zeroed one is empty. */
struct kernel_file {
	const char *path;
	VECTOR(struct kernel_function) functions; /* By address. */
	/* From a module's name to the address of its first function. */
	struct map module_starts;
	/* The addresses of _text, _stext, _etext and _edata. Each is 0 if the file lacks it. */
	uint64_t text, stext, etext, edata;
	struct pool pool;
};

/* Each fails if the file names no function, and makes a notice of any damage. The caller calls
 * kernel_file_deinit() also on failure. */
bool kernel_file_read(struct kernel_file *file, const char *path, struct notices *notices,
		      struct error *err);
bool kernel_file_parse(struct kernel_file *file, const char *path, struct bytes contents,
		       struct notices *notices, struct error *err);

/* Null if no function has the address. */
const struct kernel_function *kernel_file_find(const struct kernel_file *file, uint64_t address);

/* The address of a module's first function, or 0. */
uint64_t kernel_file_module_start(const struct kernel_file *file, const char *module);

void kernel_file_deinit(struct kernel_file *file);
