/* Reads heap dumps in gperftools' text format, and the journal that ours carry. */
#pragma once

#include "profile/heap_sampling.h"
#include "profile/read.h"

bool heap_has_magic(struct bytes contents);
bool heap_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err);

/* One row, `LIVE: BYTES [ALL: BYTES] @ ADDRESS...`. The caller frees `pcs`. */
struct heap_row {
	int64_t values[MAX_VALUES];
	address_list pcs;
};

bool heap_parse_header(const char *line, struct heap_sampling *sampling);

/* The values come out with the sampling undone. */
bool heap_parse_row(const char *line, struct heap_sampling sampling, struct heap_row *row);
