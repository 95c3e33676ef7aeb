/* What one argument or one line of input asks about. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

enum query_kind {
	QUERY_NOTHING,    /* The line holds no address. */
	QUERY_LINKED,     /* `offset` is a link-time address, or counts from `symbol`. */
	QUERY_FROM_START, /* It counts from where the module's first byte was loaded. */
	QUERY_RUN_TIME,   /* It is an address in the process, and not yet one in any file. */
};

#define UNNUMBERED UINT64_MAX

/* Any string may be null. With no module, a link-time address is in the file given with -e. */
struct address_query {
	enum query_kind kind;
	const char *module, *symbol;
	uint64_t offset;
	struct bytes build_id;
	const char *build_mark; /* The start of a build id, as a report gives it after an @. */
	bool is_from_backtrace; /* It may be a return address. */
	/* The rest describes a line of a crash log. A frame may lack an address. */
	bool is_frame, is_from_kernel;
	bool is_signal_handler; /* The next frame is the interrupted pc. */
	uint64_t number;        /* From 0 for the innermost, or UNNUMBERED. */
	const char *function;   /* What the log calls it. */
	size_t crash;           /* How many the log has announced so far. */
	const char *command;    /* The name of its thread, if the kernel printed it. */
};

/* Parses ADDRESS and SYMBOL+OFFSET as GNU addr2line does, and the frames of crash logs. `text` has
 * no line end. The strings live in `pool`. */
struct address_query query_parse(const char *text, struct pool *pool);
