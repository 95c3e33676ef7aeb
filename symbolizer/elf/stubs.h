/* The few instructions that are known without analysis: PLT stubs, calls, and the return from a
 * signal handler. */
#pragma once

#include "elf/file.h"

struct plt_stub {
	uint64_t start;
	uint64_t slot; /* The word that it jumps through. */
};

/* Whether `vaddr` is in code that looks like a PLT stub. The caller must check that the slot is an
 * import. */
bool elf_plt_stub_at(const struct elf_file *file, uint64_t vaddr, struct plt_stub *stub);

/* What kind of call `return_address` follows. It and `*target` have their Thumb bits. On a
 * processor that is not known, every address passes as following an indirect call. */
enum call_kind elf_call_before(const struct elf_file *file, uint64_t return_address,
			       uint64_t *target);

/* The same question, for an address that may have lost its Thumb bit. */
bool elf_follows_call(const struct elf_file *file, uint64_t vaddr);

/* The signal return sequence that `code` starts with, or null. */
const struct sigreturn *sigreturn_at(const struct arch *arch, struct bytes code);
