/* The pattern around a guarded block, which shows a write that has not reached a guard page. */
#pragma once

#include <stdint.h>

void guard_padding_fill(uintptr_t at, uintptr_t end);

/* The first address that has lost the pattern, or 0. */
uintptr_t guard_padding_find_damage(uintptr_t at, uintptr_t end);
