/* What one argument or one line of input asks about. */
#pragma once

#include "base/pool.h"
#include <stdbool.h>

/* The address is `offset` past `symbol`, in `module`. Either may be null. */
struct address_query {
	const char *module, *symbol;
	uint64_t offset;
	bool is_from_backtrace; /* It may be a return address. */
};

/* Parses ADDRESS and SYMBOL+OFFSET as GNU addr2line does, and also the frames that glibc's
 * backtrace_symbols() and the sanitizers print. Anything else is address 0, as in GNU addr2line. */
struct address_query query_parse(const char *text, struct pool *pool);
