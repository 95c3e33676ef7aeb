/* The result of analysing some code: the function and the frame layout at each instruction. A map
 * has a range of code, and its own span within that, in which it finds the functions. It follows
 * their jumps anywhere in the range. It keeps offsets and indexes, of 32 bits.
 *
 * The range is divided into units, each as long as the instruction set's alignment. The functions
 * here take any address inside a unit, so the mode bit does not matter to them. */
#pragma once

#include "analysis/landmarks.h"
#include "analysis/layout.h"
#include "base/pool.h"

/* What is known of a unit. */
enum unit_mark {
	MARK_DATA = 1,
	MARK_INSIDE = 2,     /* It is the second unit of an instruction. */
	MARK_START = 4,      /* A function starts here. */
	MARK_START_MODE = 8, /* That function's address has the mode bit set. */
	MARK_BARRIER = 16,   /* A call just before this does not return. */
	MARK_WAS_DATA = 32,  /* The first pass took it for data. */
	MARK_LISTED = 64,    /* A symbol or a table says that a function starts here. */
	MARK_VENEER = 128,   /* A veneer starts here, and its target has been noted in this pass. */
};

struct __attribute__((packed)) unit {
	uint32_t point_number; /* An index into the map's `points` plus one, or 0. */
	uint8_t marks;
};

#define NO_LIMIT UINT32_MAX

struct mapped_function {
	uint32_t start; /* An offset into the range. */
	uint32_t limit; /* The offset of the next function, or NO_LIMIT. */
	/* If sp is not enough to find the frame: an index into `frame_pointers`, plus one. */
	uint8_t frame_pointer;
	/* The link register is not to be trusted where another register has a copy of it. */
	bool returns_by_copy;
	/* Its paths disagree on sp, as in a loop that probes the stack, so no offset holds. */
	bool sp_varies;
	/* It is the rest of the function before it, which the next pass gives it to. */
	bool is_late_guess;
	exit_list exits;

	/* While the map is built: the state to assume in blocks that no known branch leads to, or
	 * null. It comes from an indirect jump if there is one, and otherwise from a call. */
	struct abstract_state *body_state;
	bool body_state_is_from_jump;
};

/* What holds before an instruction. Instructions for which it is the same share one point. */
struct frame_point {
	/* Indexes into the map's `layouts`. After a conditional instruction the layout can depend
	 * on the flags: the first applies if `condition` holds, and the second if not. A
	 * conditional call is made with the first. */
	uint32_t layouts[2];
	uint32_t function; /* An index into the map's `functions`. */
	uint16_t condition;
	uint8_t mode;          /* The mode bit of the instruction's address. */
	bool in_guessed_block; /* No known path leads here from its function's start. */
};

/* The units outside a map's own span that have been looked at. */
struct far_units {
	struct map by_address;
	VECTOR(struct unit *) list;
	struct pool pool;
};

struct frame_map {
	struct code_range code;
	struct span own;
	/* Null if the range is only one function, so that branches may lead out of it. */
	const struct landmarks *landmarks;
	unsigned unit_shift;
	struct unit *units; /* Those of its own span. */
	struct far_units *far;
	VECTOR(struct frame_point) points;
	VECTOR(struct frame_layout) layouts;
	VECTOR(struct mapped_function) functions;
};

/* False if `span` is empty, too large or not all in the file. */
bool code_range_init(struct code_range *code, const struct instruction_set *isa,
		     const struct elf_file *file, struct span span);

/* These return empty maps. `own` must be whole units of the landmarks' code. */
struct frame_map *frame_map_of_function(struct code_range code);
struct frame_map *frame_map_of_part(const struct landmarks *landmarks, struct span own);

/* Forgets everything but the marks that a second pass starts from. */
void frame_map_clear(struct frame_map *map);

/* `map` may be null. */
void frame_map_destroy(struct frame_map *map);

static inline bool frame_map_is_of_function(const struct frame_map *map)
{
	return !map->landmarks;
}

static inline bool frame_map_holds(const struct frame_map *map, uint64_t address)
{
	return code_range_holds(&map->code, address);
}

static inline bool frame_map_owns(const struct frame_map *map, uint64_t address)
{
	return span_holds(map->own, address);
}

static inline uint32_t frame_map_unit_count(const struct frame_map *map)
{
	return (uint32_t)(map->own.end - map->own.start) >> map->unit_shift;
}

struct unit *frame_map_far_unit(const struct frame_map *map, uint64_t address);

/* The map must hold `address`. The result lasts as long as the map. */
static inline struct unit *frame_map_unit(const struct frame_map *map, uint64_t address)
{
	return frame_map_owns(map, address)
		       ? &map->units[(address - map->own.start) >> map->unit_shift]
		       : frame_map_far_unit(map, address);
}

/* The map must hold `address`. */
static inline uint8_t *frame_map_marks(const struct frame_map *map, uint64_t address)
{
	return &frame_map_unit(map, address)->marks;
}

/* The point of the instruction that starts at `address`, or null. */
static inline const struct frame_point *frame_map_point(const struct frame_map *map,
							uint64_t address)
{
	uint32_t number =
		frame_map_holds(map, address) ? frame_map_unit(map, address)->point_number : 0;

	return number ? &map->points.at[number - 1] : NULL;
}

/* The point of the instruction that `address` is a part of, or null. */
static inline const struct frame_point *frame_map_point_over(const struct frame_map *map,
							     uint64_t address)
{
	bool inside = frame_map_holds(map, address) && *frame_map_marks(map, address) & MARK_INSIDE;

	return frame_map_point(map, inside ? address - map->code.isa->alignment : address);
}

/* The first of a point's layouts. */
static inline const struct frame_layout *frame_map_layout(const struct frame_map *map,
							  const struct frame_point *point)
{
	return &map->layouts.at[point->layouts[0]];
}

static inline uint64_t function_start(const struct frame_map *map,
				      const struct mapped_function *function)
{
	return map->code.start + function->start;
}

static inline uint64_t function_limit(const struct frame_map *map,
				      const struct mapped_function *function)
{
	return function->limit == NO_LIMIT ? UINT64_MAX : map->code.start + function->limit;
}

/* The map must hold `address`, whose mode bit selects the encoding. */
static inline struct instruction frame_map_decode(const struct frame_map *map, uint64_t address)
{
	return code_range_decode(&map->code, address);
}
