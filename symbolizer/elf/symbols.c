#include "elf/symbols.h"

#include <string.h>

#include "base/text.h"

static bool is_obsolete(const char *name)
{
	const char *version = strchr(name, '@');

	/* These are old aliases in glibc, which would win as they are shorter. */
	return !strcmp(name, "index") || !strcmp(name, "rindex") || !strcmp(name, "bcmp") ||
	       !strcmp(name, "gsignal") || (version && version[1] != '@');
}

/* Ranks the names of one function, so that `free` is shown and not `__libc_free` or `cfree`.
 * Between equal ranks, the shorter name wins. */
static uint8_t rank_of_alias(const struct symbol *symbol)
{
	bool mangled = strncmp(symbol->name, "_Z", 2) == 0;
	size_t underscores = mangled ? 0 : strspn(symbol->name, "_");

	return (uint8_t)((size_t)symbol->is_marker << 5 | (size_t)!symbol->is_function << 4 |
			 MIN(underscores, 3) << 2 | (size_t)(symbol->binding == STB_LOCAL) << 1 |
			 symbol->is_obsolete);
}

/* The names that linkers and their usual scripts give to the edges of sections. */
static bool is_linkers_marker(const char *name)
{
	static const char *const names[] = {
		"etext", "stext", "ftext", "text", "executable_start", "sinittext", "einittext"
	};
	const char *word = name + strspn(name, "_");

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(word, names[i]) == 0)
			return true;
	return starts_with(name, "__start_") || starts_with(name, "__stop_");
}

static bool suggests_an_edge(const char *name)
{
	static const char *const words[] = { "start", "begin", "end", "stop" };

	for (size_t i = 0; i < COUNT_OF(words) && strcmp(name, "_start") != 0; i++) {
		const size_t length = strlen(words[i]);

		for (const char *at = name; (at = strcasestr(at, words[i])); at++)
			if ((at == name || at[-1] == '_') && strchr("_", at[length]))
				return true;
	}
	return false;
}

static bool is_plain_label(const struct symbol *symbol)
{
	return !symbol->is_function && !symbol->size;
}

static bool is_local_label(const struct symbol *symbol)
{
	return is_plain_label(symbol) && symbol->binding == STB_LOCAL;
}

/* Returns whether it added more than local labels. */
static bool add_table(struct symbols *symbols, const struct elf_file *file,
		      struct symbol_source source)
{
	const char *source_file = NULL;
	struct elf_symbol symbol;
	bool has_functions = false;

	for (uint64_t index = 1; elf_symbol_at(file, &source, index, &symbol); index++) {
		bool typed = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
		bool thumb = typed && symbol.value & file->arch->thumb_bit;

		if (symbol.type == STT_FILE)
			source_file = *symbol.name ? symbol.name : NULL;
		/* Assembly often gives no type. `$a`, `$t` and `$d` only mark code and data. */
		if (!(typed || symbol.type == STT_NOTYPE) || symbol.section == SHN_UNDEF ||
		    !*symbol.name || *symbol.name == '$')
			continue;

		const struct span *code = elf_code_span(file, symbol.value - thumb);
		struct symbol made = {
			.start = symbol.value - thumb,
			.size = symbol.size,
			.name = symbol.name,
			.file = symbol.binding == STB_LOCAL ? source_file : NULL,
			.thumb = thumb,
			.is_function = typed,
			.is_ifunc = symbol.type == STT_GNU_IFUNC,
			.binding = (uint8_t)symbol.binding,
			.is_obsolete = is_obsolete(symbol.name),
		};

		/* An absolute label is a constant of the assembler's, unless it is exported. */
		if (!code ||
		    (is_local_label(&made) && (symbol.section == SHN_ABS || *symbol.name == '.')))
			continue;
		/* Until the finish, this is a length, so that the caller can move the symbol. */
		made.limit = code->end - made.start;
		made.is_marker = is_plain_label(&made) && suggests_an_edge(made.name);
		made.alias_rank = rank_of_alias(&made);
		*PUSH(symbols->list) = made;
		has_functions |= !is_local_label(&made);
		symbols->has_locals |= symbol.binding == STB_LOCAL && !made.is_marker;
	}
	return has_functions;
}

void symbols_add(struct symbols *symbols, const struct elf_file *file)
{
	symbols->has_statics |= add_table(symbols, file, elf_static_symbols(file));
	add_table(symbols, file, elf_dynamic_symbols(file));
}

/* Both start at one address. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (!a->size != !b->size)
		return COMPARE(b->size, a->size);
	if (a->alias_rank != b->alias_rank)
		return COMPARE(a->alias_rank, b->alias_rank);

	size_t length_a = strcspn(a->name, "@"), length_b = strcspn(b->name, "@");

	return length_a != length_b ? COMPARE(length_a, length_b) : strcmp(a->name, b->name);
}

static void sort_symbols(symbol_list *list)
{
	SORT_BY_KEY(*list);
	for (size_t first = 0, end = 0; first < list->count; first = end) {
		while (end < list->count && list->at[end].start == list->at[first].start)
			end++;
		qsort(list->at + first, end - first, sizeof(*list->at), compare_symbols);
	}
}

static void add_alias(struct symbols *symbols, struct symbol *best, const struct symbol *alias)
{
	best->size = MAX(best->size, alias->size);
	best->thumb = best->is_function ? best->thumb : alias->thumb;
	best->is_function |= alias->is_function;
	/* Most symbols are in two tables. */
	if (alias->file != best->file || strcmp(alias->name, best->name) != 0) {
		*PUSH(symbols->aliases) = *alias;
		best->alias_count++;
	}
}

/* The index, plus one, of the innermost symbol that covers `vaddr`, or 0. The search begins at
 * `number`, which counts likewise. */
static uint32_t covering(const struct symbols *symbols, size_t number, uint64_t vaddr)
{
	while (number &&
	       vaddr - symbols->list.at[number - 1].start >= symbols->list.at[number - 1].size)
		number = symbols->list.at[number - 1].outer;
	return (uint32_t)number;
}

/* A routine ends by the next symbol that has a size or a type. */
static void limit_labels(struct symbols *symbols, size_t from, uint64_t limit)
{
	for (size_t i = from; i < symbols->labels.count; i++)
		symbols->labels.at[i].limit = MIN(symbols->labels.at[i].limit, limit);
}

void symbols_finish(struct symbols *symbols)
{
	symbol_list *list = &symbols->list;
	size_t kept = 0, limited = 0;

	sort_symbols(list);
	for (size_t next = 0; next < list->count;) {
		struct symbol best = list->at[next++];

		if (is_plain_label(&best) && is_linkers_marker(best.name))
			continue;
		best.first_alias = (uint32_t)symbols->aliases.count;
		for (; next < list->count && list->at[next].start == best.start; next++)
			add_alias(symbols, &best, &list->at[next]);
		best.outer = covering(symbols, kept, best.start);
		best.limit += best.start;
		if (!is_plain_label(&best)) {
			limit_labels(symbols, limited, best.start);
			limited = symbols->labels.count;
		}
		if (!best.size && !best.outer)
			*PUSH(symbols->labels) = best;
		if (!is_plain_label(&best) ||
		    !(best.outer || best.is_marker || is_local_label(&best)))
			list->at[kept++] = best;
	}
	list->count = kept;
}

void symbols_deinit(struct symbols *symbols)
{
	RELEASE(symbols->list);
	RELEASE(symbols->aliases);
	RELEASE(symbols->labels);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t vaddr)
{
	uint32_t number = covering(symbols, RANK(symbols->list, vaddr), vaddr);

	return number ? &symbols->list.at[number - 1] : NULL;
}

static const struct symbol *starting_at(const symbol_list *list, uint64_t vaddr)
{
	size_t rank = RANK(*list, vaddr);

	return rank && list->at[rank - 1].start == vaddr ? &list->at[rank - 1] : NULL;
}

const struct symbol *symbols_starting_at(const struct symbols *symbols, uint64_t vaddr)
{
	return starting_at(&symbols->list, vaddr);
}

const struct symbol *symbols_label_at(const struct symbols *symbols, uint64_t vaddr)
{
	return starting_at(&symbols->labels, vaddr);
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
