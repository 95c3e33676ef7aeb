/* Where a perf.data says that the kernel and its modules lay, and what --kallsyms can name there.
 */
#pragma once

#include "profile/kernel_file.h"

#define KERNEL_MAX_MODULES 4096

struct kernel_region {
	uint64_t start, size;
	const char *module;
};

/* A zeroed one knows nothing. */
struct kernel_layout {
	const char *reference; /* _text or _stext, or null. */
	uint64_t reference_address, text_end;
	VECTOR(struct kernel_region) modules;
	/* These are set by kernel_layout_fit(). */
	const struct kernel_file *file; /* Null unless it fits. */
	uint64_t slide;                 /* The recording's addresses, less the file's. */
	bool has_moved_modules;
};

/* Takes a kernel mapping as perf writes it. Strings go into `pool`. */
void kernel_layout_map(struct kernel_layout *layout, struct pool *pool, const char *path,
		       uint64_t start, uint64_t size, uint64_t offset);

/* Fails, with the reason, if `file` is certainly of another kernel. `release` is the recording's,
 * or null. */
bool kernel_layout_fit(struct kernel_layout *layout, const struct kernel_file *file,
		       const char *release, struct error *why);

/* The module that has the address, or null. */
const struct kernel_region *kernel_layout_module(const struct kernel_layout *layout,
						 uint64_t address);

/* Finds a function in the file, and gives it the recording's addresses. */
bool kernel_layout_find(const struct kernel_layout *layout, uint64_t address,
			struct kernel_function *found);

void kernel_layout_deinit(struct kernel_layout *layout);
