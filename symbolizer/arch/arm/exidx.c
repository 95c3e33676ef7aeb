#include "arch/arm/exidx.h"

static bool read_word(void *file, uint32_t address, uint32_t *word)
{
	struct cursor in = elf_cursor_at(file, address);

	*word = (uint32_t)cursor_unsigned(&in, 4);
	return !in.bad;
}

struct ehabi_tables arm_exidx_tables(const struct elf_file *file)
{
	const struct segment *index = elf_segment(file, PT_ARM_EXIDX);

	return (struct ehabi_tables){ read_word, (void *)file, index ? (uint32_t)index->vaddr : 0,
				      index ? (uint32_t)index->memory_size : 0 };
}

void arm_exidx_list_starts(const struct elf_file *file, address_list *starts)
{
	struct ehabi_tables tables = arm_exidx_tables(file);
	uint32_t start;

	for (uint32_t i = 0; ehabi_entry_start(&tables, i, &start); i++)
		*PUSH(*starts) = start;
}
