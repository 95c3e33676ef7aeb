/* The files that queries are about, each opened once, with its debug data. */
#pragma once

#include "addr2line/query.h"
#include "module/module.h"

struct opened {
	const char *name; /* As it was asked for. */
	struct module *module;
	address_list pending; /* The caller's own. */
	struct map by_name;   /* From the hash of a symbol's name to its address, plus one. */
};

/* Set the first three members and zero the rest. */
struct files {
	const char *executable;
	struct search *search;
	struct notices *notices;
	VECTOR(struct opened *) list;
};

/* `name` is a path on the host, or on the board, or a library's name. If it is not found, there is
 * a notice, and its module is null. */
struct opened *files_open(struct files *files, const char *name);

/* The file that a query is about, and the address in it. Null if either is not known. */
struct opened *files_place(struct files *files, const struct query *query, uint64_t *vaddr);

void files_deinit(struct files *files);
