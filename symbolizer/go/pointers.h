/* Reads the pointers in a binary's data as the loader would leave them at the link-time address.
 * In position-independent code, the file itself may hold zeros there. */
#pragma once

#include "elf/file.h"

struct go_relocation {
	uint64_t vaddr, value;
};

struct go_pointers {
	const struct elf_file *file;
	VECTOR(struct go_relocation) relocations;
};

/* `file` must outlive the result. */
void go_pointers_init(struct go_pointers *pointers, const struct elf_file *file);
void go_pointers_deinit(struct go_pointers *pointers);

/* 0 outside the file. */
uint64_t go_pointer_at(const struct go_pointers *pointers, uint64_t vaddr);

/* Adds the address of each word of writable data that points to `target`. */
void go_pointers_to(const struct go_pointers *pointers, uint64_t target, address_list *found);
