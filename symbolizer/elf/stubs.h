/* The few instructions that are known without analysis, on ARM, aarch64 and x86-64: PLT stubs,
 * calls, and the return from a signal handler. */
#pragma once

#include "elf/file.h"
#include "shared/arm_call.h"

struct plt_stub {
	uint64_t start;
	uint64_t slot; /* The word that it jumps through. */
};

/* Whether `vaddr` is in code of a PLT stub's shape. The caller checks the slot. */
bool elf_plt_stub_at(const struct elf_file *file, uint64_t vaddr, struct plt_stub *stub);

/* The instructions before the stubs of an ARM PLT, which call the lazy binder. */
bool elf_arm_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head);

/* What kind of call `return_address` follows. On ARM, bit 0 of it and of `*target` is set for
 * Thumb. For other machines than the three, every address passes as following an indirect call. */
enum call_kind elf_call_before(const struct elf_file *file, uint64_t return_address,
			       uint64_t *target);

enum sigreturn {
	SIGRETURN_NONE,
	SIGRETURN_PLAIN,
	SIGRETURN_WITH_INFO,
};

/* Whether `code` starts with the sequence that ends a signal handler. */
enum sigreturn sigreturn_at(unsigned machine, struct bytes code);
