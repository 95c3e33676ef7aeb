#include "shared/kallsyms.h"

#define LEAST_PAGE 4096u
/* A symbol further away than this belongs to another region of memory. */
#define LARGEST_FUNCTION (1u << 20)

/* The linker's names for the edges of sections, and the compiler's for the padding before a
 * function. The kernel's own tools show them as if they were functions. */
static const char boundaries[] = "_text\0_stext\0_etext\0_sinittext\0_einittext\0__pfx_*\0__cfi_*\0"
				 "*_text_start\0*_text_end\0__init_begin\0__init_end\0"
				 "__inittext_*\0__exittext_*\0__start___*\0__stop___*\0__pi__text\0"
				 "__pi__stext\0__proc_info_*\0";

static bool same_bytes(const uint8_t *bytes, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != (uint8_t)text[i])
			return false;
	return true;
}

static struct wire_bytes without_suffixes(struct wire_bytes name)
{
	size_t size = 0;

	while (size < name.size && name.data[size] != '.')
		size++;
	return (struct wire_bytes){ name.data, size };
}

static bool matches(struct wire_bytes name, const char *pattern, size_t size)
{
	if (*pattern == '*')
		return name.size >= size - 1 &&
		       same_bytes(name.data + name.size - (size - 1), pattern + 1, size - 1);
	if (pattern[size - 1] == '*')
		return name.size >= size - 1 && same_bytes(name.data, pattern, size - 1);
	return name.size == size && same_bytes(name.data, pattern, size);
}

bool kallsyms_matches_any(struct wire_bytes name, const char *patterns)
{
	name = without_suffixes(name);
	while (*patterns) {
		size_t size = 1;

		while (patterns[size])
			size++;
		if (matches(name, patterns, size))
			return true;
		patterns += size + 1;
	}
	return false;
}

static enum kallsyms_role role_of(const struct kallsyms_symbol *symbol)
{
	const uint8_t first = *symbol->name.data;
	const int type = symbol->type | 0x20;

	/* An absolute symbol's value need not be an address. */
	if (first == '$' || first == '.' || type == 'a' || !symbol->address)
		return KALLSYMS_LABEL;
	/* A module's data may lie apart from its code, with other code in between. */
	if (type != 't' && type != 'w')
		return symbol->module.size ? KALLSYMS_LABEL : KALLSYMS_BOUNDARY;
	return first == '_' && kallsyms_matches_any(symbol->name, boundaries) ? KALLSYMS_BOUNDARY
									      : KALLSYMS_FUNCTION;
}

static struct wire_bytes take_word(const uint8_t **cursor, const uint8_t *end)
{
	const uint8_t *start = *cursor;

	while (start < end && (*start == ' ' || *start == '\t'))
		start++;

	const uint8_t *at = start;

	while (at<end && * at> ' ')
		at++;
	*cursor = at;
	return (struct wire_bytes){ start, (size_t)(at - start) };
}

static bool parse_address(struct wire_bytes word, uint64_t *address)
{
	uint64_t value = 0;

	for (size_t i = 0; i < word.size; i++) {
		const unsigned digit = word.data[i] - (unsigned)'0';
		const unsigned letter = (word.data[i] | 0x20u) - 'a';

		if (digit > 9 && letter > 5)
			return false;
		value = value << 4 | (digit > 9 ? letter + 10 : digit);
	}
	*address = kallsyms_plain_address(value);
	return word.size == 8 || word.size == 16;
}

bool kallsyms_parse(const char *line, size_t length, struct kallsyms_symbol *symbol)
{
	const uint8_t *at = (const uint8_t *)line, *end = at + length;

	if (!parse_address(take_word(&at, end), &symbol->address))
		return false;

	const struct wire_bytes type = take_word(&at, end);

	symbol->name = take_word(&at, end);
	symbol->module = take_word(&at, end);
	if (type.size != 1 || !symbol->name.size || symbol->name.size > KERNEL_MAX_NAME)
		return false;
	if (symbol->module.size) {
		const struct wire_bytes word = symbol->module;

		if (word.size < 3 || word.size > JOURNAL_MAX_NAME + 2 || *word.data != '[' ||
		    word.data[word.size - 1] != ']')
			return false;
		symbol->module = (struct wire_bytes){ word.data + 1, word.size - 2 };
	}
	symbol->type = (char)*type.data;
	symbol->role = role_of(symbol);
	return true;
}

/* Among the names at one address, the highest is the one that people know the code by. */
static unsigned rank_of(const struct kallsyms_symbol *symbol)
{
	const struct wire_bytes name = symbol->name;
	unsigned underscores = 0;

	if (symbol->role != KALLSYMS_FUNCTION)
		return 0;
	while (underscores < 3 && underscores < name.size && name.data[underscores] == '_')
		underscores++;

	/* Other weak names are mostly of functions that were left out, and lead to a stub. */
	const bool is_famous = kallsyms_matches_any(name, "memcpy\0memset\0");
	const bool is_strong = (symbol->type | 0x20) == 't';
	const bool is_own = !kallsyms_matches_any(
		name, "*_start\0*_begin\0*_end\0init_module\0cleanup_module\0");

	return 1u << 6 | (unsigned)is_famous << 5 | (unsigned)is_strong << 4 |
	       (unsigned)is_own << 3 | (3 - underscores) << 1 | (symbol->type == 'T');
}

static bool is_better(const struct kallsyms_symbol *a, const struct kallsyms_symbol *b)
{
	const unsigned rank_a = rank_of(a), rank_b = rank_of(b);

	if (rank_a != rank_b)
		return rank_a > rank_b;
	/* v7_dma_map_area has the alias b15_dma_map_area, on every ARMv7 processor. */
	if (a->name.size != b->name.size)
		return a->name.size < b->name.size;
	/* The order of the lines must not matter, and sys_read is better than SyS_read. */
	return __builtin_memcmp(a->name.data, b->name.data, a->name.size) > 0;
}

void kallsyms_join_last(struct kallsyms_joiner *joiner, uint64_t limit)
{
	const uint64_t start = joiner->best.address;
	/* Nothing says where it ends. Its own page is certainly no other code's, and neither is the
	 * next, since the kernel leaves a guard page after each region. */
	const uint64_t end = (start | (LEAST_PAGE - 1)) + 1 + LEAST_PAGE;

	if (joiner->best.role == KALLSYMS_FUNCTION && start < end && start < limit)
		joiner->take(joiner->arg, start, end < limit ? end : limit, joiner->best.name);
	joiner->best = (struct kallsyms_symbol){ 0 };
}

void kallsyms_join(struct kallsyms_joiner *joiner, const struct kallsyms_symbol *symbol)
{
	struct kallsyms_symbol *best = &joiner->best;

	if (symbol->role == KALLSYMS_LABEL || symbol->address < best->address)
		return;
	if (symbol->address == best->address) {
		if (!is_better(symbol, best))
			return;
	} else if (symbol->address - best->address > LARGEST_FUNCTION) {
		kallsyms_join_last(joiner, symbol->address);
	} else if (best->role == KALLSYMS_FUNCTION) {
		joiner->take(joiner->arg, best->address, symbol->address, best->name);
	}
	*best = *symbol;
	if (symbol->role == KALLSYMS_FUNCTION)
		best->name.data =
			__builtin_memcpy(joiner->name, symbol->name.data, symbol->name.size);
}
