/* The files that queries are about, each opened once, with its debug data. */
#pragma once

#include "addr2line/query.h"
#include "module/module.h"

struct opened_file {
	const char *name; /* As it was asked for. */
	struct module *module;
	address_list pending; /* The caller's list of addresses to look up. */
	struct map by_name;   /* From the hash of a symbol's name to its address. */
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
 * a notice, and its module is null. */
struct opened_file *files_open(struct files *files, const char *name);

/* The file that a query is about, and the address in it. Null if either is not known. */
struct opened_file *files_resolve(struct files *files, const struct address_query *query,
				  uint64_t *vaddr);

void files_deinit(struct files *files);
