/* One tentative addition to a chart: all the code that can be reached from one address without
 * returning from a call. It is kept only if none of it contradicts itself or the chart. */
#pragma once

#include "arch/arm/chart.h"

enum rigour {
	RIGOUR_LENIENT, /* It is known to be code. A contradiction ends only its own path. */
	RIGOUR_STRICT,
	RIGOUR_GUESS, /* Nothing is known to lead here, so it must also look compiled. */
};

struct path {
	uint32_t address; /* With bit 0 set for Thumb. */
	bool after_call;
	struct arm_state state;
};

typedef VECTOR(struct path) path_list;

struct undo {
	uint32_t index;
	uint8_t marks;
	bool claimed;
};

/* Set `chart` and zero the rest. It serves any number of trials. */
struct trial {
	struct arm_chart *chart;
	/* These grow with each trial that is kept. The caller takes from them. */
	path_list returns;        /* Where calls would return to. */
	path_list jumps;          /* What follows each jump whose target is not known. */
	VECTOR(uint32_t) callees; /* With bit 0 set for Thumb. */

	uint64_t steps; /* Instructions looked at so far. */

	/* Of the trial in hand. */
	uint32_t function;
	enum rigour rigour;
	bool failed;
	path_list pending;
	VECTOR(struct undo) undos;
	struct map point_index;
	uint32_t last_cell;
};

static inline struct arm_function *trial_function(const struct trial *trial)
{
	return &trial->chart->functions.at[trial->function];
}

/* Tries `path` as a part of `function`. False, with the chart as it was, on a contradiction. */
bool trial_run(struct trial *trial, uint32_t function, const struct path *path, enum rigour rigour);
void trial_deinit(struct trial *trial);

/* The rest is for the files that do the trial's work. */

/* Returns whether the path may go on regardless. */
bool trial_object(struct trial *trial);

/* Notes the frames at the instruction at `address`. */
void trial_claim(struct trial *trial, uint32_t address, unsigned size,
		 const struct arm_point *point);

void trial_mark_data(struct trial *trial, uint32_t address, uint32_t size);

/* In explore.c: follows one path to its end. */
void explore_path(struct trial *trial, const struct path *path);

/* In explore.c: goes on at `target`, in this function or another. */
void explore_branch(struct trial *trial, uint32_t target, const struct arm_state *state);

/* In tables.c: follows each entry of the table of the jump at `address`. False if there is none. */
bool explore_table(struct trial *trial, uint32_t address, const struct instruction *jump,
		   const struct arm_state *state);
