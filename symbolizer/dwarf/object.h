/* Shows libdwarf the sections of an ELF file where they are mapped or unpacked, so that it copies
 * none, and reads none that names and lines do not need. For this folder alone. */
#pragma once

#include <libdwarf.h>

#include "elf/file.h"

/* Unpacks those sections. The message names no file. */
bool object_unpack(struct elf_file *file, struct error *err);

/* As dwarf_init_b, after object_unpack. */
int object_init(struct elf_file *file, Dwarf_Debug *debug, Dwarf_Error *error);

/* The contents of a section, after object_unpack. Empty if there is none. */
struct bytes object_section(struct elf_file *file, const char *name);
