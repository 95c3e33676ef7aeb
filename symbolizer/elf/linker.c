#include "elf/linker.h"

#include <string.h>

static bool comment_has(const struct elf_file *file, const char *text)
{
	struct bytes comment = elf_section_cursor(file, ".comment").bytes;

	return comment.size && memmem(comment.data, comment.size, text, strlen(text));
}

enum linker elf_linker(const struct elf_file *file)
{
	if (!file)
		return LINKER_OTHER;
	if (elf_section(file, ".note.gnu.gold-version"))
		return LINKER_GOLD;
	return comment_has(file, "LLD ") || comment_has(file, "mold ") ? LINKER_LLD : LINKER_OTHER;
}
