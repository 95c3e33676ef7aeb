/* perf-PID.map, in which a JIT compiler lists the code that it has made. Each line is
 * `START SIZE NAME`, with both numbers in hexadecimal. */
#pragma once

#include "base/pool.h"

#define PERF_MAP_NAMES 3
#define PERF_MAP_LONGEST_NAME 4096
/* How often the lines may cover a wanted address, in all. */
#define PERF_MAP_MAX_MATCHES 100000000

/* A map has no times. So if its compiler has reused an address, any of the names may be right. */
struct perf_map_query {
	uint64_t pc;
	const char *names[PERF_MAP_NAMES]; /* The latest line's first. Unused ones are null. */
	bool has_more;
};

typedef VECTOR(struct perf_map_query) perf_map_queries;

struct perf_map_facts {
	size_t bad_lines, first_bad_line;
	bool used_unended_line; /* A name is from a last line that may be cut short. */
	bool is_too_tangled;    /* It is beyond PERF_MAP_MAX_MATCHES, and no name is given. */
};

/* Fills in the queries, which are sorted by pc, in one pass over the text. `thumb_bit` is ignored
 * in an address. The names are from `pool`. */
struct perf_map_facts perf_map_answer(struct bytes text, unsigned thumb_bit,
				      perf_map_queries queries, struct pool *pool);

/* "name", or "name [or other]" as for folded functions. Null if no line covers the query. */
const char *perf_map_name(const struct perf_map_query *query, struct pool *pool);
