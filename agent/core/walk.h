/* The little unwinding that the board does itself, for pprof's view of a finished file and for
 * ProfilerGetStackTrace. Signal-safe. */
#pragma once

#include "core/loaded_elf.h"
#include "core/machine.h"

/* A frame. `fp` holds MACHINE_FRAME_POINTERS. 0 stands for unknown. */
struct walk_frame {
	uintptr_t pc; /* With bit 0 set for Thumb. */
	uintptr_t sp, lr, fp[2];
	bool interrupted;             /* `pc` is not a return address. */
	const struct walk_rule *rule; /* The last step has looked it up, or it is null. */
};

/* How to unwind from one pc. Slots are offsets from the base register, or WALK_NOT_SAVED. */
struct walk_rule {
	uintptr_t key;
	uintptr_t file;     /* The same for all pcs in one file. */
	uintptr_t function; /* At or before the function's start. */
	uintptr_t callee;   /* The target of the call before the pc, or 0 if unknown. */
	int32_t caller_sp, lr, fp[2];
	uint8_t base;
	bool follows_call, unwinds;
};

#define WALK_NOT_SAVED INT32_MIN
#define WALK_BASE_SP 2 /* Any other base is an index into `fp`. */

struct walk {
	const struct peek *peek;
	/* The ELF file whose code is at `pc`, or null. The result may expire at the next call. */
	const struct loaded_elf *(*find_code)(struct walk *walk, uintptr_t pc);
	uintptr_t (*read_stack)(struct walk *walk, uintptr_t address); /* 0 if it is unknown. */
	struct walk_rule *rules; /* A cache, zeroed at first. */
	size_t rule_mask;        /* The cache's size, which is a power of two, minus one. */
};

/* The registers that a walk starts from, as a mask. */
static inline uint32_t walk_registers(void)
{
	const uint8_t frame_registers[] = { MACHINE_FRAME_POINTERS };

	return 1u << MACHINE_LR | 1u << frame_registers[0] | 1u << frame_registers[1];
}

/* The frame at which a snapshot was taken. */
struct walk_frame walk_start(const struct snapshot *snapshot);

/* Moves `frame` to its caller. False where that is unknown or in doubt, and `frame` is then of no
 * use. A walk follows one stack at a time. */
bool walk_step(struct walk *walk, struct walk_frame *frame);

/* Each processor's walk_rules.c defines the next two, and may use the third. */

/* Fills in what it can of a zeroed rule for the frame's pc, which lies in `elf`. */
void walk_make_rule(struct walk *walk, const struct loaded_elf *elf, const struct walk_frame *frame,
		    struct walk_rule *rule);

/* Checks or corrects the caller that `rule` gave an interrupted frame. False if it is in doubt.
 * `rule` lasts until the first walk_call_before. */
bool walk_settle_first_caller(struct walk *walk, const struct walk_frame *frame,
			      const struct walk_rule *rule, struct walk_frame *caller);

/* The rule at a return address, or zeros. */
struct walk_rule walk_call_before(struct walk *walk, uintptr_t lr);
