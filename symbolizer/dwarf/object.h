/* Gives libdwarf the sections of an ELF file in memory. It then copies none of them, and reads only
 * those that names and lines need. For this directory alone. */
#pragma once

#include <libdwarf.h>

#include "elf/file.h"

/* Whether .debug_info, which is by far the largest of them, is still compressed. */
bool object_needs_decompressing(const struct elf_file *file);

/* Decompresses those sections. The message names no file. */
bool object_decompress(struct elf_file *file, struct error *err);

/* The size of those sections. It decompresses them, and leaves out any that is damaged. */
size_t object_size(struct elf_file *file);

/* As dwarf_init_b, after object_decompress. */
int object_init(struct elf_file *file, Dwarf_Debug *debug, Dwarf_Error *error);

/* The contents of a section, after object_decompress. Empty if there is none. */
struct bytes object_section(struct elf_file *file, const char *name);
