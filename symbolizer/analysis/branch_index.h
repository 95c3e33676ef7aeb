/* Where the direct calls and the long jumps of a range of code lead. It comes from one quick scan
 * for their bit patterns, which follows no code. Data can look like a branch, so each entry is only
 * a hint. All addresses have their mode bits. */
#pragma once

#include "analysis/instruction_set.h"

/* The range is divided into cells of this many bytes. A jump is long if it leaves its cell. */
#define CELL_SIZE 8192u
/* Code with no frame seldom jumps this far within its own function. */
#define FAR_JUMP 4096u

/* The best evidence that a function starts at an address. */
enum arrivals {
	ARRIVALS_NONE,
	ARRIVALS_FAR_JUMP,
	ARRIVALS_ONE_CALL,
	ARRIVALS_CALLS,
};

struct long_jump {
	uint32_t site, target; /* Offsets into the range. */
	uint32_t next;         /* The index, plus one, of another jump into the same cell, or 0. */
};

struct branch_index {
	const struct code_range *code;
	uint8_t *arrivals;    /* Two bits for each byte of the range. */
	uint32_t *last_jumps; /* For each cell: the index, plus one, of a jump into it, or 0. */
	VECTOR(struct long_jump) jumps;
};

/* `code` must outlive the index. */
void branch_index_init(struct branch_index *index, const struct code_range *code);
void branch_index_deinit(struct branch_index *index);

/* `address` must be in the range. */
enum arrivals branch_index_arrivals(const struct branch_index *index, uint64_t address);

/* The first address in `span` that has any arrivals, or else the span's end. */
uint64_t branch_index_next_target(const struct branch_index *index, struct span span);

struct incoming_jump {
	uint64_t target, site;
};

typedef VECTOR(struct incoming_jump) incoming_jump_list;

/* Lists the long jumps into `span` from outside it, in the order of their targets and sites. */
void branch_index_list_jumps(const struct branch_index *index, struct span span,
			     incoming_jump_list *jumps);
