/*
 * Names the kernel frames of one input file. All its processes share their locations, and no two
 * files share a name, since each may be of another kernel or boot.
 *
 * A location is given its name at once, as the next sample may find other code at that address. A
 * function in a kernel module has a system name such as "v9fs_file_open [9p]".
 */
#pragma once

#include "profile/kernel_layout.h"
#include "profile/profile.h"

struct kernel_code {
	struct profile *profile;
	/* The rest is private. */
	struct notices *notices;
	const char *path;
	const struct kernel_file *file;
	struct kernel_layout layout;
	void *functions;      /* A tsearch() tree of those that the file itself names. */
	struct map locations; /* What is known of each address, until the names next change. */
	uint32_t mapping;
	bool has_own_names, is_perf_data;
	const char *unnamed_module; /* One that samples met and --kallsyms did not name. */
	uint64_t addresses, unknown_addresses;
	uint64_t agreeing, contradicting; /* Chains, by whether their names are possible. */
};

/* `file` is that of --kallsyms, or null. It and `path` must outlive `code`. */
void kernel_code_init(struct kernel_code *code, struct profile *profile, struct notices *notices,
		      const char *path, const struct kernel_file *file);

/* Names `size` bytes from now on, in place of any functions that overlap them. An empty `name`
 * only takes those away. `module` is empty for the kernel itself. */
void kernel_code_name(struct kernel_code *code, uint64_t start, uint64_t size, const char *name,
		      const char *module);

/* Takes a perf.data's mapping of the kernel or of a module, with its path as perf wrote it. */
void kernel_code_map(struct kernel_code *code, const char *path, uint64_t start, uint64_t size,
		     uint64_t offset);

/* Returns the stack that goes on from `stack` through a chain, which is innermost first. */
uint32_t kernel_code_extend(struct kernel_code *code, const struct recording *recording,
			    uint32_t stack, const uint64_t *pcs, size_t depth);

/* Also says what the user can do about frames that have no name. It takes a zeroed struct too. */
void kernel_code_finish(struct kernel_code *code);
