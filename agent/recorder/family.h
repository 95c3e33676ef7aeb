/* What the recorder knows of a family of processors, whose kernels run both 32-bit and 64-bit
 * processes. A directory of arch/ defines it. */
#pragma once

#include "recorder/recording.h"

struct family {
	uint16_t machine_32, machine_64; /* e_machine */
	/* Values of sample_regs_user. The first is for a 64-bit kernel. The second may be 0. */
	uint64_t perf_masks[2];
	uint8_t go_registers[2];   /* Where Go keeps its g, in a 32-bit and a 64-bit process. */
	uint8_t call_registers[2]; /* Which keeps a system call's number, likewise. 0 for none. */
	/* Which hold its arguments, by DWARF number. 0 for one that the result replaces. */
	uint8_t argument_registers[6];
	uint8_t perf_arguments[2]; /* The first two of those, as bits of sample_regs_user. */
	bool signs_returns;        /* A 64-bit return address can carry an authentication code. */
	/* A desktop has many cores and other users, so there each thread gets its own events even
	 * where one event for each core is allowed. */
	bool is_desktop;
};

extern const struct family family;

static inline unsigned family_machine(unsigned word_size)
{
	return word_size == 8 ? family.machine_64 : family.machine_32;
}

/* Sets the snapshot from a perf sample's registers, of which there is one for each bit of `mask`.
 * The word size must be set. Returns false if the host cannot unwind such a process. */
bool family_read_registers(struct user_state *user, const uint64_t *values, uint64_t mask);
