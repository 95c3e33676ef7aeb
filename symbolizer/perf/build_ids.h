/* perf's table of build ids. perf reads them from the files, by path, when the recording ends. */
#pragma once

#include "base/pool.h"
#include "perf/format.h"

#define PERF_BUILD_ID_SIZE 20

/* Set `pool`, and leave the rest zero. All paths must be interned in that pool. */
struct perf_build_ids {
	struct pool *pool;
	struct map files;
	size_t count;              /* With those that mappings carry themselves. */
	const char *doubtful_path; /* One that stood for several files, or null. */
};

void perf_build_ids_deinit(struct perf_build_ids *ids);

/* Takes an entry of the table, or a record of the same layout. Returns false if it is damaged. */
bool perf_build_ids_add(struct perf_build_ids *ids, const struct perf_record *entry);

/* Notes which file a path stood for at one time. An inode of 0 is not known. */
void perf_build_ids_note_file(struct perf_build_ids *ids, const char *path, uint64_t inode,
			      uint64_t time);

/* It is empty if there is none, or if the one in the table may be that of another file. */
struct bytes perf_build_id_of(struct perf_build_ids *ids, const char *path, uint64_t inode);
