/* What unwinding needs to know about one address in Go code. */
#pragma once

#include "go/table.h"

/* Most functions are plain. The others belong to the runtime: those from GO_MCALL on switch stacks,
 * and those from GO_SYSTEMSTACK on also switch back. */
enum go_role {
	GO_NOT_GO, /* C code, or assembly whose frame the table does not describe. */
	GO_PLAIN,
	GO_NO_RULE,
	GO_OUTERMOST,
	GO_INJECTED,  /* A signal handler has made it look as if the interrupted code called it. */
	GO_SCHEDULER, /* A plain function, below which the thread may take up any goroutine. */
	GO_ALIGNED_CALL, /* It aligns sp for a call to C, and keeps the old one in rbx. */
	GO_MCALL,
	GO_MORESTACK,
	GO_SYSTEMSTACK,
	GO_CALL_TO_C,
	GO_CALL_FROM_C,
	GO_CALL_TO_VDSO,
};

/* The conventions of Go's runtime on one processor. Registers are given by their DWARF numbers. */
struct go_processor {
	uint16_t machine;
	bool has_link; /* Calls leave their return address in a register, and not on the stack. */
	uint8_t link;
	uint8_t morestack_link; /* Holds a function's return address while it calls morestack. */
	uint8_t vdso_sp;        /* Holds sp during a call to the vdso. */
	uint8_t injected_size;  /* What a signal handler pushes to save the link register. */
	uint8_t call_to_c_slot, call_from_c_slot; /* See `slot` below. */
};

struct go_frame {
	enum go_role role;
	uint32_t size;    /* From sp up to the return address on x86, or else to the caller's sp. */
	uint32_t link_at; /* From sp to the saved link register. */
	bool link_is_restored; /* The frame is being taken down, and sp has begun to move. */
	uint8_t slot; /* In a call to or from C: from sp to the word that may hold an earlier sp. */
	struct span function;
	const struct go_table *table;
	const struct go_processor *processor;
};

/* `vaddr` is inside the interrupted instruction, or inside the call. `table` may be null. */
struct go_frame go_frame_at(const struct go_table *table, uint64_t vaddr);
