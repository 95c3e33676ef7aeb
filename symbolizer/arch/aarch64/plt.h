/* Recognises aarch64's PLT by its instructions, as GNU ld, gold and lld write it. */
#pragma once

#include "elf/file.h"

#define A64_BTI_C 0xd503245f
#define A64_PUSH_X16_LR 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */

/* See plt_stub in struct arch. */
uint64_t aarch64_plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot);

/* See plt_head_at in struct instruction_set. */
bool aarch64_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head);

/* Whether the function at `entry` is glibc's, to which the PLT's first entry jumps. */
bool aarch64_is_lazy_binder(const struct elf_file *file, uint64_t entry);
