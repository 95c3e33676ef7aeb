/* What linkers put between an ARM call and its target: the procedure linkage table, and veneers. */
#pragma once

#include "elf/file.h"

/* See struct arch. */
uint64_t arm_plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot);

/* Whether `vaddr` is in the instructions before the stubs, which call the lazy binder. */
bool arm_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head);

/* See veneer_target in struct instruction_set. */
uint64_t arm_veneer_target(const struct elf_file *file, uint64_t entry);
