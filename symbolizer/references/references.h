/* What one function's own instructions refer to. Each processor's `list_references` fills this in.
 * It may miss any reference, but must list none that the function does not make.
 * Addresses are link-time ones. They are in no particular order, and may repeat. */
#pragma once

#include "elf/file.h"

/* No more of a function's instructions than this are read. */
#define REFERENCES_MAX_INSTRUCTIONS 16384

/* A zeroed one is empty. */
struct references {
	address_list calls;    /* The targets of calls and tail calls, with their Thumb bits. */
	address_list slots;    /* The words that hold the targets of other calls. */
	address_list data;     /* The addresses that it hands on, such as those of strings. */
	address_list computed; /* All that it makes from the pc, whatever it does with them. */
};

/* Adds a number from the code to `data`, if it can be trusted to be an address. */
void references_add_number(struct references *found, const struct elf_file *file, uint64_t number);

void references_deinit(struct references *found);
