/* Shared by cfi.c, which finds the entries, and cfi_program.c, which runs them. */
#pragma once

#include "base/cursor.h"
#include "dwarf/frame_rule.h"

/* A frame description entry (FDE), with the fields of its common entry (CIE). */
struct cfi_entry {
	uint64_t start, end;
	uint64_t code_unit;
	int64_t data_unit;
	uint32_t return_register;
	uint32_t pc_register; /* The register that stands for the pc in expressions. */
	struct cursor initial, program;
};

bool cfi_entry_run(const struct cfi_entry *entry, uint64_t vaddr, struct frame_rule *rule);
