#include "go/pointers.h"

#include "elf/dynamic.h"

static uint64_t stored_at(const struct elf_file *file, uint64_t vaddr)
{
	struct cursor in = elf_cursor_at(file, vaddr);

	return cursor_unsigned(&in, file->word_size);
}

/* Every type of relocation that fills in a pointer adds its addend to its symbol, if it has one. */
static void add_relocations(struct go_pointers *pointers, uint64_t tag, uint64_t size_tag)
{
	const struct elf_file *file = pointers->file;
	const struct symbol_source symbols = elf_dynamic_symbols(file);
	const size_t word = file->word_size, size = (tag == DT_RELA ? 3 : 2) * word;
	struct cursor in = elf_cursor_at(file, elf_dynamic_value(file, tag));

	for (uint64_t left = elf_dynamic_value(file, size_tag) / size;
	     left && cursor_remaining(&in) >= size; left--) {
		const uint64_t vaddr = cursor_unsigned(&in, word);
		const uint64_t index = cursor_unsigned(&in, word) >> (word == 8 ? 32 : 8);
		struct elf_symbol symbol = { 0 };

		if (index && !elf_symbol_at(file, &symbols, index, &symbol))
			symbol.value = 0;
		symbol.value +=
			tag == DT_RELA ? cursor_unsigned(&in, word) : stored_at(file, vaddr);
		*PUSH(pointers->relocations) = (struct go_relocation){ vaddr, symbol.value };
	}
}

void go_pointers_init(struct go_pointers *pointers, const struct elf_file *file)
{
	*pointers = (struct go_pointers){ .file = file };
	add_relocations(pointers, DT_REL, DT_RELSZ);
	add_relocations(pointers, DT_RELA, DT_RELASZ);
	SORT(pointers->relocations, compare_first_u64);
}

void go_pointers_deinit(struct go_pointers *pointers)
{
	RELEASE(pointers->relocations);
}

uint64_t go_pointer_at(const struct go_pointers *pointers, uint64_t vaddr)
{
	const size_t rank = RANK(pointers->relocations, vaddr);

	if (rank && pointers->relocations.at[rank - 1].vaddr == vaddr)
		return pointers->relocations.at[rank - 1].value;
	return stored_at(pointers->file, vaddr);
}

void go_pointers_to(const struct go_pointers *pointers, uint64_t target, address_list *found)
{
	const struct elf_file *file = pointers->file;
	size_t budget = file->bytes.size / file->word_size; /* Damaged segments may overlap. */

	EACH (relocation, pointers->relocations)
		if (relocation->value == target)
			*PUSH(*found) = relocation->vaddr;
	EACH (segment, file->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_W))
			continue;

		const uint64_t start =
			(segment->vaddr + file->word_size - 1) & -(uint64_t)file->word_size;

		for (struct cursor in = elf_cursor_at(file, start); budget && cursor_remaining(&in);
		     budget--)
			if (cursor_unsigned(&in, file->word_size) == target)
				*PUSH(*found) = start + in.offset - file->word_size;
	}
}
