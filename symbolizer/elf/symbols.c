#include "elf/symbols.h"

#include <string.h>

/* How far back to look for a function that encloses smaller ones. */
#define MAX_NESTED 8

/* Ranks the names of one function, so that `free` is shown and not `__libc_free` or `cfree`.
 * Between equal ranks, the shorter name wins. */
static uint8_t rank_of_alias(const struct elf_symbol *symbol)
{
	const char *version = strchr(symbol->name, '@');
	bool mangled = strncmp(symbol->name, "_Z", 2) == 0;
	size_t underscores = mangled ? 0 : strspn(symbol->name, "_");
	/* These are old aliases in glibc, which would win as they are shorter. */
	bool obsolete = !strcmp(symbol->name, "index") || !strcmp(symbol->name, "rindex") ||
			!strcmp(symbol->name, "bcmp") || !strcmp(symbol->name, "gsignal") ||
			(version && version[1] != '@');

	return (uint8_t)(MIN(underscores, 3) << 2 | (size_t)(symbol->binding == STB_LOCAL) << 1 |
			 obsolete);
}

static void add_table(struct symbols *symbols, const struct elf_file *file,
		      struct symbol_source source)
{
	const char *source_file = NULL;
	struct elf_symbol symbol;

	for (uint64_t index = 1; elf_symbol_at(file, &source, index, &symbol); index++) {
		bool typed = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
		bool thumb = typed && symbol.value & file->arch->thumb_bit;

		if (symbol.type == STT_FILE)
			source_file = *symbol.name ? symbol.name : NULL;
		/* Assembly often gives no type. `$a`, `$t` and `$d` only mark code and data. */
		if (!(typed || (symbol.type == STT_NOTYPE &&
				(symbol.size || symbol.binding != STB_LOCAL))) ||
		    symbol.section == SHN_UNDEF || !*symbol.name || *symbol.name == '$' ||
		    !elf_code_span(file, symbol.value - thumb))
			continue;
		*PUSH(symbols->list) = (struct symbol){
			.start = symbol.value - thumb,
			.size = symbol.size,
			.name = symbol.name,
			.file = symbol.binding == STB_LOCAL ? source_file : NULL,
			.thumb = thumb,
			.is_function = typed,
			.is_ifunc = symbol.type == STT_GNU_IFUNC,
			.alias_rank = (uint8_t)(rank_of_alias(&symbol) | (typed ? 0 : 16)),
		};
	}
}

void symbols_add(struct symbols *symbols, const struct elf_file *file)
{
	size_t before = symbols->list.count;

	add_table(symbols, file, elf_static_symbols(file));
	symbols->has_statics |= symbols->list.count > before;
	add_table(symbols, file, elf_dynamic_symbols(file));
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->alias_rank != b->alias_rank)
		return COMPARE(a->alias_rank, b->alias_rank);

	size_t length_a = strcspn(a->name, "@"), length_b = strcspn(b->name, "@");

	return length_a != length_b ? COMPARE(length_a, length_b) : strcmp(a->name, b->name);
}

void symbols_finish(struct symbols *symbols)
{
	size_t kept = 0;

	SORT(symbols->list, compare_symbols);
	EACH (symbol, symbols->list) {
		struct symbol *last = kept ? &symbols->list.at[kept - 1] : NULL;

		if (!last || last->start != symbol->start) {
			symbols->list.at[kept++] = *symbol;
			continue;
		}
		last->size = MAX(last->size, symbol->size);
	}
	symbols->list.count = kept;
}

void symbols_deinit(struct symbols *symbols)
{
	RELEASE(symbols->list);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t vaddr)
{
	size_t rank = RANK(symbols->list, vaddr);

	for (size_t back = 1; back <= MIN(rank, MAX_NESTED); back++)
		if (vaddr - symbols->list.at[rank - back].start <
		    symbols->list.at[rank - back].size)
			return &symbols->list.at[rank - back];
	return NULL;
}

const struct symbol *symbols_starting_at(const struct symbols *symbols, uint64_t vaddr)
{
	size_t rank = RANK(symbols->list, vaddr);

	return rank && symbols->list.at[rank - 1].start == vaddr ? &symbols->list.at[rank - 1]
								 : NULL;
}

void symbols_list_marks(const struct elf_file *file, struct span span, code_mark_list *marks)
{
	const struct span *code = elf_code_span(file, span.start);
	struct symbol_source source = elf_static_symbols(file);
	struct code_mark before = { 0 };
	struct elf_symbol symbol;

	for (uint64_t index = 1; code && elf_symbol_at(file, &source, index, &symbol); index++) {
		const char *name = symbol.name;

		if (*name != '$' || !name[1] || !strchr("atxd", name[1]) || !strchr(".", name[2]) ||
		    symbol.value < code->start || symbol.value >= span.end ||
		    symbol.section >= file->sections.count ||
		    !(file->sections.at[symbol.section].flags & SHF_EXECINSTR))
			continue;
		if (symbol.value > span.start)
			*PUSH(*marks) = (struct code_mark){ symbol.value, name[1] };
		else if (symbol.value > before.vaddr ||
			 (symbol.value == before.vaddr && name[1] != 'd'))
			before = (struct code_mark){ symbol.value, name[1] };
	}
	if (before.kind)
		*PUSH(*marks) = before;
	SORT(*marks, compare_first_u64);
}
