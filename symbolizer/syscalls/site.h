/* Decides whether a thread was interrupted in a system call, and in which.
 *
 * The kernel delivers a signal as it returns from a call. The pc is then just past the instruction
 * that made the call, or back at it if the call is to be restarted. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/code.h"

/* What the code says about one pc. */
struct syscall_site {
	bool is_near; /* The pc is at such an instruction or just past one. If not, all is zero. */
	bool has_number; /* The code proves `number`. */
	/* Branches lead to the pc too, so the instruction before it may not have run. */
	bool is_join;
	/* They all come from before the number is set, so the registers can show that it has. */
	bool is_provable;
	uint16_t runs_with; /* As in struct code_step. */
	uint32_t number;
};

struct syscall_site syscall_site_at(struct code *code, uint64_t vaddr, enum mode mode);

/* Does the work of passed_call in struct arch. */
struct passed_call syscall_passed(struct code *code, uint64_t vaddr, enum mode mode);

#define SYSCALL_UNKNOWN UINT32_MAX

/* Whether a sample at that site was in the call. `snapshot` is null if the sample has no registers.
 * Stores the call's number, or SYSCALL_UNKNOWN. */
bool syscall_site_judge(struct syscall_site site, unsigned machine, const struct snapshot *snapshot,
			uint32_t *number);

/* Null if the number is not known. */
const char *syscall_name(unsigned machine, uint32_t number);
