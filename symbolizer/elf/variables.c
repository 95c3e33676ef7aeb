#include "elf/variables.h"

#include <string.h>

static void add_table(variable_list *list, const struct elf_file *file, struct symbol_source source,
		      uint64_t shift)
{
	struct elf_symbol symbol;

	for (uint64_t index = 1; elf_symbol_at(file, &source, index, &symbol); index++)
		if (symbol.type == STT_OBJECT && symbol.size && *symbol.name &&
		    symbol.section != SHN_UNDEF && symbol.section != SHN_ABS)
			*PUSH(*list) =
				(struct variable){ symbol.value - shift, symbol.size, symbol.name };
}

void variables_add(variable_list *list, const struct elf_file *file, uint64_t shift)
{
	add_table(list, file, elf_static_symbols(file), shift);
	add_table(list, file, elf_dynamic_symbols(file), shift);
}

/* At one address the best comes last: the smallest, and then the one with the plainest name. */
static int by_address(const void *left, const void *right)
{
	const struct variable *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->size != b->size)
		return COMPARE(b->size, a->size);
	return COMPARE(strspn(b->name, "_"), strspn(a->name, "_")) ?: strcmp(b->name, a->name);
}

void variables_finish(variable_list *list)
{
	SORT(*list, by_address);
}

const struct variable *variables_find(const variable_list *list, uint64_t vaddr)
{
	const size_t rank = RANK(*list, vaddr);

	for (size_t i = rank; i-- && list->at[i].start == list->at[rank - 1].start;)
		if (vaddr - list->at[i].start < list->at[i].size)
			return &list->at[i];
	return NULL;
}
