/* The files that queries are about, each opened once, with its debug data. */
#pragma once

#include "addr2line/query.h"
#include "module/module.h"

struct opened_file {
	const char *name;      /* As it was asked for. */
	struct bytes build_id; /* Likewise. It may be empty. */
	struct module *module;
	address_list pending;   /* The caller's list of addresses to look up. */
	struct map by_name;     /* From the hash of a symbol's name to its address. */
	struct map by_function; /* From the hash of a short name to its start, and to its end. */
};

struct files {
	const char *executable; /* The file given with -e, or null. */
	struct search *search;
	struct notices *notices;
	VECTOR(struct opened_file *) list;
};

/* `search` and `notices` must outlive it. */
void files_init(struct files *files, struct search *search, struct notices *notices);

/* `name` is a path on the host, or on the board, or a library's name. If it is not found, there is
 * a notice, and its module is null. If `build_id` is not empty, the file must have it. */
struct opened_file *files_open(struct files *files, const char *name, struct bytes build_id);

/* Whether the address follows a call, or may do so because the file has no code to show it. */
bool files_follows_call(const struct opened_file *opened, uint64_t vaddr);

/* Finds the only function of this name, which another tool has demangled. The file must have code.
 */
bool files_find_function(struct opened_file *opened, const char *name, struct span *span);

/* The file that a query is about, and the address in it. Null if either is not known. A run-time
 * address is in no file. */
struct opened_file *files_resolve(struct files *files, const struct address_query *query,
				  uint64_t *vaddr);

void files_deinit(struct files *files);
