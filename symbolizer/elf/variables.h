/* The variables that symbol tables list, by address. */
#pragma once

#include "elf/dynamic.h"

struct variable {
	uint64_t start, size;
	const char *name; /* It stays in its file, and may end in a version, after an @. */
};

typedef VECTOR(struct variable) variable_list;

/* `shift` is taken off each address. */
void variables_add(variable_list *list, const struct elf_file *file, uint64_t shift);

/* Call after the last add. */
void variables_finish(variable_list *list);

/* The variable that holds `vaddr` according to its size, or null. */
const struct variable *variables_find(const variable_list *list, uint64_t vaddr);
