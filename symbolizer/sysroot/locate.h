/* Finds a module's binary and its debug data, and keeps the reason for each path it passed over. */
#pragma once

#include "sysroot/identity.h"
#include "sysroot/search.h"

/* Its strings live in the search's pool. */
struct attempt {
	const char *path, *outcome;
};

/* The files that were found for one module. */
struct module_files {
	struct verdict verdict;
	/* The path that a verdict of mismatched or missing is about, or null. */
	const char *refused;
	const char *program_refusal; /* Why the PROGRAM that the user named is not this one. */
	/* Either may be null. After a mismatch both are null, unless the user accepts it. */
	struct elf_file *binary, *debug;
	VECTOR(struct elf_file *) companions;
	VECTOR(struct attempt) attempts;
};

void locate_module(struct search *search, const struct evidence *evidence,
		   struct module_files *located, struct notices *notices);

/* Finds the debug file of the binary that the caller has put in `located`. `path` is the path of
 * that binary on the board. */
void locate_debug_file(struct search *search, const char *path, struct module_files *located,
		       struct notices *notices);

/* Finds a file that the DWARF of `owner` refers to by `path`. If `build_id` is not empty, the file
 * must have it. Null if there is none. `located` keeps it open. */
struct elf_file *locate_companion(struct search *search, struct module_files *located,
				  const struct elf_file *owner, const char *path,
				  struct bytes build_id, struct notices *notices);

void module_files_deinit(struct module_files *located);
