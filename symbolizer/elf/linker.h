/* Which linker made a file, as far as that matters for names: some fold identical functions. */
#pragma once

#include "elf/file.h"

enum linker {
	LINKER_OTHER, /* GNU ld, which folds nothing, or one that left no mark. */
	LINKER_GOLD,
	LINKER_LLD, /* Or mold. */
};

/* `file` may be null. */
enum linker elf_linker(const struct elf_file *file);
