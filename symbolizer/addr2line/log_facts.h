/* What the other lines of a crash log say about the process. A zeroed struct knows nothing. */
#pragma once

#include "addr2line/query.h"

#define MAX_LOG_REGIONS 4096

/* Code that was mapped from a file. */
struct log_region {
	uint64_t start, end, offset;
	const char *path;
	size_t crash;        /* The count of crashes before it. */
	bool starts_at_text; /* gdb gave the address of .text, and no offset. */
};

struct log_facts {
	/* They may overlap, since a log may tell of several processes. The oldest are dropped. */
	VECTOR(struct log_region) regions;
	size_t next_dropped;
	size_t crashes;       /* How many lines have announced one. */
	struct map build_ids; /* From a module's file name to its last build id. */
	const char *command;  /* The name of the thread that the kernel last reported, or null. */
};

/* The same `pool` must serve every call, and outlive `facts`. */
void log_facts_read(struct log_facts *facts, const char *line, struct pool *pool);

/* Empty if the log has given none. */
struct bytes log_facts_build_id(const struct log_facts *facts, const char *module);

void log_facts_deinit(struct log_facts *facts);
