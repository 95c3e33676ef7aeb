/* Names the code that a process generated at run time, from the perf-PID.map of that process. */
#pragma once

#include "resolve/binder.h"

/* One process that has samples in generated code. */
struct generator {
	uint32_t recording;
	const char *board_path;     /* Of its map. Null if the profile does not give its pid. */
	const char *map;            /* The file that has named some of the code, or null. */
	VECTOR(uint32_t) locations; /* All of its own, in files too. */
};

struct generated {
	struct binder *binder;
	VECTOR(struct generator) generators;
	struct map names; /* By a location's index. */
};

/* Finds and reads the maps, once all samples are in. Adds notices on what stays unnamed, unless
 * `notices` is null. The strings last as long as the binder's profile and search. */
void generated_init(struct generated *generated, struct binder *binder, struct notices *notices);
void generated_deinit(struct generated *generated);

/* Null if no map has a name for it, or if a file has. */
static inline const char *generated_name(const struct generated *generated, uint32_t location)
{
	return map_get(&generated->names, location, 0).pointer;
}

/* Whether `text` is a map that names some of the generated code of that process. */
bool generated_map_fits(const struct generated *generated, const struct generator *generator,
			struct bytes text);
