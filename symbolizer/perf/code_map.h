/* The code that one process has mapped. It is cheap to copy, and reaches the profile only when the
 * process is sampled, since most processes of a whole board never are. */
#pragma once

#include "perf/records.h"
#include "profile/space.h"

struct perf_code {
	uint64_t start, end, offset, inode;
	const char *path; /* Interned. It is empty for anonymous memory. */
	struct bytes build_id;
	bool is_loaded; /* It is in the process's space. */
};

/* A zeroed one is empty. */
struct perf_code_map {
	VECTOR(struct perf_code) list; /* By address. */
	const char *program;           /* Its path, or null. */
	bool has_changed;              /* Some of `list` is not loaded. */
	bool has_kernel_pages;         /* The kernel maps these last of all in an exec. */
};

/* Whether the path is that of a file, which may hold an ELF module. */
bool perf_path_is_file(const char *path);

/* Takes the place of what it overlaps, and leaves the rest of those mappings. Returns false if
 * there are too many. `is_exec` says that the kernel may be mapping the program. */
bool perf_code_map_add(struct perf_code_map *map, struct perf_code code, bool is_exec);

/* The caller releases the copy's list. */
struct perf_code_map perf_code_map_copy(const struct perf_code_map *map);

bool perf_code_map_has(const struct perf_code_map *map, uint64_t address);

/* The last address of the highest mapping, or 0. */
uint64_t perf_code_map_top(const struct perf_code_map *map);

/* Brings `space` up to date. `vdso` is the image of the vdso, or empty. */
void perf_code_map_load(struct perf_code_map *map, struct space *space, struct profile *profile,
			struct bytes vdso);
