/* Tells cores, crash files and backtraces from other files, by their first bytes. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* Whether it is any of the three, compressed or not. */
bool sniff_has_backtraces(struct bytes contents);
