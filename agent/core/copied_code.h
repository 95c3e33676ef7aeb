/* Recognises a file's code that the program has replaced with a copy, as huge-page loaders do. For
 * the service thread. */
#pragma once

#include "core/loaded_elf.h"
#include "core/sys.h"

/* Whether `mapping` holds code of the ELF file whose first page is at `header`, byte for byte as
 * that file has it. If so, it describes the code in `elf`, and stores the file's path. */
bool copied_code_identify(const struct peek *peek, const struct maps_entry *mapping,
			  uintptr_t header, struct loaded_elf *elf, char path[SYS_PATH_MAX]);
