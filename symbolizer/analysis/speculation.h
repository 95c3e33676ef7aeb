/* Tentative additions to a frame map. One attempt explores all the code that can be reached from
 * an address without returning from a call. If that code contradicts itself or the map, the
 * attempt is undone. */
#pragma once

#include "analysis/frame_map.h"
#include "base/map.h"

enum strictness {
	STRICTNESS_LENIENT, /* The address is known to be code, so the attempt is always kept. */
	STRICTNESS_STRICT,  /* Any contradiction undoes the attempt. */
	STRICTNESS_GUESS,   /* Nothing is known to lead here, so it must also look compiled. */
};

/* A place from which to explore, and the state there. */
struct code_path {
	uint64_t address; /* With its mode bit. */
	bool after_call;  /* It is reached only if the call before it returns. */
	bool is_dead;     /* That call is known not to return. */
	uint64_t from;    /* The address after the branch that leads here, or 0. */
	struct abstract_state state;
};

typedef VECTOR(struct code_path) code_path_list;

static inline void code_paths_add(code_path_list *paths, uint64_t address, bool after_call,
				  const struct abstract_state *state)
{
	struct code_path *path = PUSH_UNSET(*paths);

	path->address = address;
	path->after_call = after_call;
	path->is_dead = false;
	path->from = 0;
	path->state = *state;
}

struct undo {
	struct unit *unit;
	uint8_t marks;
	bool clears_point;
};

struct speculation {
	struct frame_map *map;

	/* Each attempt that is kept adds to these lists. The caller removes what it has handled. */
	code_path_list returns; /* The instruction after each call, and each switch's default. */
	code_path_list jumps;   /* The instruction after each jump whose target is not known. */
	address_list callees;   /* With their mode bits. */

	uint64_t steps;        /* How many instructions all attempts have explored. */
	bool in_guessed_block; /* The caller sets this for the points that attempts add. */

	/* The current attempt. */
	uint32_t function;
	enum strictness strictness;
	bool failed;
	uint64_t from; /* The address after the last instruction on the present path. */
	code_path_list pending;
	VECTOR(struct undo) undos;

	/* These find the map's existing layouts and points. Each gives an index plus one. */
	struct map layout_numbers, point_numbers;
	uint32_t last_layout, last_point;
};

/* `map` must have no points yet. */
void speculation_init(struct speculation *speculation, struct frame_map *map);
void speculation_deinit(struct speculation *speculation);

/* Explores `path` as a part of `function`. False if the attempt was undone. `path` is read only at
 * the outset, so it may be in one of the lists that the attempt adds to. */
bool speculation_try(struct speculation *speculation, uint32_t function,
		     const struct code_path *path, enum strictness strictness);

/* The remaining functions are for use during an attempt. */

static inline struct mapped_function *speculation_function(const struct speculation *speculation)
{
	return &speculation->map->functions.at[speculation->function];
}

/* Reports something that working code would not do. The attempt fails, unless it is lenient. */
static inline void speculation_contradict(struct speculation *speculation)
{
	speculation->failed |= speculation->strictness != STRICTNESS_LENIENT;
}

/* Queues `address` to be explored as a part of the current function. */
void speculation_queue(struct speculation *speculation, uint64_t address,
		       const struct abstract_state *state);

/* The index of `layout` in the map, to which it is added if it is new. */
uint32_t speculation_add_layout(struct speculation *speculation, const struct frame_layout *layout);

/* Records an instruction of `size` bytes at `address`. */
void speculation_add_instruction(struct speculation *speculation, uint64_t address, unsigned size,
				 const struct frame_point *point);

/* Bytes outside the map are ignored. */
void speculation_mark_data(struct speculation *speculation, uint64_t address, uint32_t size);
