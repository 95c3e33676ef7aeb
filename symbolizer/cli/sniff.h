/* Tells cores, crash files and backtraces from other files, by their first bytes. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* How many bytes sniff_is_core() needs. */
#define SNIFF_CORE_BYTES 18

/* For an ELF file that is not compressed. */
bool sniff_is_core(struct bytes start);

/* For any of the three, compressed or not. */
bool sniff_has_backtraces(struct bytes contents);
