/* Charts ARM code: finds its functions, and the frame at each of their instructions.
 * docs/unwinding.md explains the method. Both return null if the code cannot be read. */
#pragma once

#include "arch/arm/chart.h"
#include "arch/arm/shared/ehabi.h"
#include "elf/symbols.h"

/* One function, whose extent is known. `entry` is its start, with bit 0 set for Thumb. */
struct arm_chart *survey_function(const struct elf_file *file, struct span span, uint32_t entry);

/* All the code of a file, in which most functions may have no symbol. */
struct arm_chart *survey_file(const struct elf_file *file, const struct symbols *symbols);

/* The file's .ARM.exidx. Its size is 0 if there is none. */
struct ehabi_tables survey_exidx(const struct elf_file *file);
