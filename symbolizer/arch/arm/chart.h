/* What analysis has found out about a stretch of ARM code: for each instruction, its function and
 * its frame. explore.c fills it in, and survey.c decides where to look. */
#pragma once

#include "arch/arm/state.h"
#include "base/pool.h"

/* One per halfword. The last four are carried over from the first pass to the second. */
enum mark {
	MARK_DATA = 1,
	MARK_INSIDE = 2, /* The second half of an instruction. */
	MARK_START = 4,  /* A function starts here. */
	MARK_THUMB_START = 8,
	MARK_BARRIER = 16, /* A call just before this does not return to it. */
	MARK_WAS_DATA = 32,
};

struct arm_function {
	uint32_t start;
	uint32_t limit;        /* Where the next one starts, as far as that is known. */
	uint8_t frame_pointer; /* Set if sp alone cannot be trusted. */
	bool jumps_anywhere;   /* It has a jump or tail call whose target is not known. */
	bool body_from_jump;
	struct arm_state *body; /* For its blocks that no known branch leads to. */
	address_list exits;     /* Where it branches to in other functions. */
};

/* Between conditional instructions the frame can depend on the flags. The first frame holds if
 * `condition` does. At a call, the first is the one in which the call is made. */
struct arm_point {
	struct arm_frame frames[2];
	uint32_t function;
	uint16_t condition, thumb;
};

struct arm_chart {
	const struct elf_file *file;
	const uint8_t *code;
	uint32_t start, size;
	bool partial; /* It covers one function, so branches may lead out of it. */
	uint8_t *marks;
	uint32_t *cells; /* One per halfword: the point of the instruction there, plus one. */
	VECTOR(struct arm_point) points;
	VECTOR(struct arm_function) functions;
};

static inline bool chart_holds(const struct arm_chart *chart, uint32_t address)
{
	return (address & ~1u) - chart->start < chart->size;
}

static inline size_t chart_index(const struct arm_chart *chart, uint32_t address)
{
	return (address - chart->start) / 2;
}

/* The instruction that starts at `address`, or null. */
static inline const struct arm_point *chart_point(const struct arm_chart *chart, uint32_t address)
{
	uint32_t cell = chart_holds(chart, address) ? chart->cells[chart_index(chart, address)] : 0;

	return cell ? &chart->points.at[cell - 1] : NULL;
}

/* The instruction that `address` is a part of, or null. */
static inline const struct arm_point *chart_point_over(const struct arm_chart *chart,
						       uint32_t address)
{
	bool inside = chart_holds(chart, address) &&
		      chart->marks[chart_index(chart, address)] & MARK_INSIDE;

	return chart_point(chart, inside ? address - 2 : address);
}

/* Bit 0 of `address` is set for Thumb. What runs past the chart's end is invalid. */
struct instruction chart_decode(const struct arm_chart *chart, uint32_t address);

/* Null if `span` is not all in the file's code, or is too large. */
struct arm_chart *chart_create(const struct elf_file *file, struct span span, bool partial);

/* Forgets the functions and their instructions. */
void chart_clear(struct arm_chart *chart);
void chart_destroy(struct arm_chart *chart);
