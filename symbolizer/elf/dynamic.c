#include "elf/dynamic.h"

uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag)
{
	const struct segment *segment = elf_segment(file, PT_DYNAMIC);
	struct cursor in = segment ? elf_cursor_at(file, segment->vaddr) : (struct cursor){ 0 };

	for (uint64_t found; (found = cursor_unsigned(&in, file->word_size));) {
		uint64_t value = cursor_unsigned(&in, file->word_size);

		if (found == tag)
			return value;
	}
	return 0;
}

static struct cursor limited(struct cursor in, uint64_t size)
{
	in.bytes.size = (size_t)MIN(size, in.bytes.size);
	return in;
}

/* A cursor over the table at the address that `tag` gives. */
static struct cursor dynamic_table(const struct elf_file *file, uint64_t tag)
{
	uint64_t vaddr = elf_dynamic_value(file, tag);

	return vaddr ? elf_cursor_at(file, vaddr) : (struct cursor){ 0 };
}

static size_t symbol_size(const struct elf_file *file)
{
	return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_symbols(const struct elf_file *file)
{
	struct cursor in = dynamic_table(file, DT_HASH);

	if (cursor_unsigned(&in, 4))
		return cursor_unsigned(&in, 4);
	in = dynamic_table(file, DT_GNU_HASH);

	uint64_t buckets = cursor_unsigned(&in, 4), first = cursor_unsigned(&in, 4), last = 0;

	cursor_bytes(&in, 4 + cursor_unsigned(&in, 4) * file->word_size);
	for (; buckets && !in.bad; buckets--) {
		uint64_t start = cursor_unsigned(&in, 4);

		last = MAX(last, start);
	}
	if (last < first)
		return first;
	cursor_bytes(&in, 4 * (last - first));
	while (!(cursor_unsigned(&in, 4) & 1) && !in.bad)
		last++;
	return last + 1;
}

static struct symbol_source loader_symbols(const struct elf_file *file)
{
	return (struct symbol_source){
		dynamic_table(file, DT_SYMTAB),
		limited(dynamic_table(file, DT_STRTAB), elf_dynamic_value(file, DT_STRSZ)).bytes
	};
}

struct symbol_source elf_dynamic_symbols(const struct elf_file *file)
{
	struct symbol_source source = loader_symbols(file);

	source.entries = limited(source.entries, count_symbols(file) * symbol_size(file));
	return source;
}

struct symbol_source elf_static_symbols(const struct elf_file *file)
{
	return (struct symbol_source){ elf_section_cursor(file, ".symtab"),
				       elf_section_cursor(file, ".strtab").bytes };
}

static const char *name_at(struct bytes names, uint64_t offset)
{
	struct cursor in = { .bytes = names };

	/* Only a damaged table lacks the last NUL, so the name itself seldom needs reading. */
	if (offset < names.size && !names.data[names.size - 1])
		return (const char *)names.data + offset;
	cursor_bytes(&in, offset);
	return cursor_string(&in);
}

bool elf_symbol_at(const struct elf_file *file, const struct symbol_source *source, uint64_t index,
		   struct elf_symbol *symbol)
{
	struct cursor in = source->entries;

	cursor_bytes(&in, index * symbol_size(file));
	symbol->name = name_at(source->names, cursor_unsigned(&in, 4));
	if (file->word_size == 4) {
		symbol->value = cursor_unsigned(&in, 4);
		symbol->size = cursor_unsigned(&in, 4);
	}

	unsigned info = (unsigned)cursor_unsigned(&in, 1);

	cursor_bytes(&in, 1);
	symbol->type = ELF32_ST_TYPE(info);
	symbol->binding = ELF32_ST_BIND(info);
	symbol->section = (unsigned)cursor_unsigned(&in, 2);
	if (file->word_size == 8) {
		symbol->value = cursor_unsigned(&in, 8);
		symbol->size = cursor_unsigned(&in, 8);
	}
	return !in.bad;
}

static void add_imports(const struct elf_file *file, struct cursor in, bool has_addends,
			import_list *imports)
{
	struct symbol_source symbols = loader_symbols(file);
	size_t word = file->word_size;
	unsigned type_bits = word == 8 ? 32 : 8;

	while (cursor_remaining(&in)) {
		uint64_t slot = cursor_unsigned(&in, word), info = cursor_unsigned(&in, word);
		uint64_t addend = has_addends ? cursor_unsigned(&in, word) : 0;
		struct elf_symbol symbol;

		if (info >> type_bits &&
		    elf_symbol_at(file, &symbols, info >> type_bits, &symbol)) {
			*PUSH(*imports) = (struct import){ slot, symbol.name, 0 };
		} else if (info == file->arch->ifunc_relocation) {
			struct cursor held = elf_cursor_at(file, slot);

			*PUSH(*imports) = (struct import){
				slot, NULL, has_addends ? addend : cursor_unsigned(&held, word)
			};
		}
	}
}

void elf_list_imports(const struct elf_file *file, import_list *imports)
{
	static const uint64_t tables[][2] = { { DT_JMPREL, DT_PLTRELSZ },
					      { DT_REL, DT_RELSZ },
					      { DT_RELA, DT_RELASZ } };

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		add_imports(file,
			    limited(dynamic_table(file, tables[i][0]),
				    elf_dynamic_value(file, tables[i][1])),
			    (i ? tables[i][0] : elf_dynamic_value(file, DT_PLTREL)) == DT_RELA,
			    imports);
	/* A static program has no loader, but applies its own ifunc relocations. */
	EACH (section, file->sections)
		if (!elf_segment(file, PT_DYNAMIC) && section->flags & SHF_ALLOC &&
		    (section->type == SHT_REL || section->type == SHT_RELA))
			add_imports(file,
				    limited(elf_cursor_at(file, section->vaddr), section->size),
				    section->type == SHT_RELA, imports);
	SORT_BY_KEY(*imports);
}
