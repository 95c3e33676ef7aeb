/* How many slots HEAP_GUARD has, so that the program keeps most of its memory, its address space
 * and its allowance of mappings. For the service thread. */
#pragma once

#include <stdint.h>

/* Logs why it gives fewer than HEAP_GUARD_SLOTS has asked for. */
uint32_t guard_limits_slots(void);
