/* Turns the lines of /proc/kallsyms or System.map into functions with ends. Freestanding. */
#pragma once

#include "shared/outside_records.h"

enum kallsyms_role {
	KALLSYMS_LABEL,    /* It says nothing of functions, like ARM's $a and $d. */
	KALLSYMS_BOUNDARY, /* Data, padding or a section's edge, which ends the function before it.
			    */
	KALLSYMS_FUNCTION,
};

/* A line. The names point into it, and `module` is empty for the kernel itself. */
struct kallsyms_symbol {
	uint64_t address;
	struct wire_bytes name, module;
	enum kallsyms_role role;
	char type;
};

/* Returns false for any other kind of line, and for a name that no journal could hold. */
bool kallsyms_parse(const char *line, size_t length, struct kallsyms_symbol *symbol);

/* Drops the bit that marks Thumb code in a 32-bit kernel's symbols and return addresses. */
static inline uint64_t kallsyms_plain_address(uint64_t address)
{
	return address > UINT32_MAX ? address : address & ~(uint64_t)1;
}

/* Whether `name` is one of the `patterns`, apart from a compiler's suffix such as .isra.0. Each
 * ends with a NUL, and an empty one ends the list. A * at its start or end stands for any text. */
bool kallsyms_matches_any(struct wire_bytes name, const char *patterns);

/*
 * Takes the symbols of the kernel or of one module in rising order of address, and gives one
 * function for each address, under the best of its names. Set the first two fields and zero the
 * rest. `name` is valid only during the call.
 */
struct kallsyms_joiner {
	void (*take)(void *arg, uint64_t start, uint64_t end, struct wire_bytes name);
	void *arg;
	struct kallsyms_symbol best;
	uint8_t name[KERNEL_MAX_NAME];
};

void kallsyms_join(struct kallsyms_joiner *joiner, const struct kallsyms_symbol *symbol);

/* Gives the last function, which ends at `limit` at the latest. Other symbols may then follow. */
void kallsyms_join_last(struct kallsyms_joiner *joiner, uint64_t limit);
