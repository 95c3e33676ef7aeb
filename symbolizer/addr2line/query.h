/* What one argument or one line of input asks about. */
#pragma once

#include "base/pool.h"
#include <stdbool.h>

/* The address is `offset` past `symbol`, in `module`. Either may be null. */
struct query {
	const char *module, *symbol;
	uint64_t offset;
	bool is_from_backtrace; /* It may be a return address. */
};

/* Reads what GNU addr2line does, which is ADDRESS and SYMBOL+OFFSET, and the frames of glibc's
 * backtrace_symbols() and of the sanitizers. Like it, this takes anything else for address 0. */
struct query query_parse(const char *text, struct pool *pool);
