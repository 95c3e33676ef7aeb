/* A file's exception index table, .ARM.exidx. */
#pragma once

#include "arch/arm/shared/ehabi.h"
#include "elf/file.h"

/* Its size is 0 if the file has none. `file` must outlive the result. */
struct ehabi_tables arm_exidx_tables(const struct elf_file *file);

/* Adds the address at which each entry's code starts. */
void arm_exidx_list_starts(const struct elf_file *file, address_list *starts);
