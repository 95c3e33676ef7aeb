#include "references/strings.h"

#include <ctype.h>

#define SHORTEST 4
#define LONGEST 4096
/* Text has a run of three equal letters at most once in this many characters. */
#define REPEATS_APART 16

static bool is_text(uint8_t byte)
{
	return (byte >= ' ' && byte <= '~') || byte == '\t' || byte == '\n' || byte == '\r';
}

static bool is_constant_data(struct code *code, const struct elf_file *file, uint64_t vaddr)
{
	EACH (segment, file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_W &&
		    vaddr - segment->vaddr < segment->memory_size)
			return false;
	/* clang puts short strings between Thumb functions, and a file with no section headers does
	 * not say where its code ends. */
	return vaddr > file->headers_end &&
	       !(elf_code_span(file, vaddr) && code_function_start(code, vaddr, MODE_UNKNOWN));
}

static bool starts_word(const char *text)
{
	return ((islower(text[0]) && islower(text[1]) && islower(text[2])) ||
		(isupper(text[0]) && isupper(text[1]) && isupper(text[2]))) &&
	       text[0] != text[1] && text[1] != text[2];
}

/* A table of small numbers can be printable too, but it seldom spells a word, and often repeats. */
static bool reads_as_text(const char *text, size_t length)
{
	size_t repeats = 0;
	bool has_word = false;

	for (size_t i = 0; i + 2 < length; i++) {
		has_word |= starts_word(text + i);
		repeats += isalpha(text[i]) && text[i] == text[i + 1] && text[i] == text[i + 2];
	}
	return has_word && repeats <= length / REPEATS_APART;
}

const char *references_string_at(struct code *code, uint64_t vaddr)
{
	const struct elf_file *file = module_binary(code->module);
	const struct bytes bytes = elf_cursor_at(file, vaddr).bytes;
	const uint8_t *before = elf_bytes_at(file, vaddr - 1, 1);
	const char *text = (const char *)bytes.data;
	size_t length = 0;

	while (length < MIN(bytes.size, LONGEST) && is_text(bytes.data[length]))
		length++;
	if (length < SHORTEST || length == bytes.size || text[length])
		return NULL;
	/* The linker merges a string into the tail of another, but a pointer into the middle of one
	 * looks the same. */
	if (before && is_text(*before))
		return NULL;
	return reads_as_text(text, length) && is_constant_data(code, file, vaddr) ? text : NULL;
}
