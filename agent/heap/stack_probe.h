/* Tells whether a page of the calling thread's stack may be read. Any page of any stack may have
 * been protected since the last allocation, so each one asks again. */
#pragma once

#include <stdint.h>

/* `sp` is the caller's. `top` is 0 on a stack that is not the thread's own, and otherwise above
 * `address`. Returns the end of one or two readable pages, of which the first holds `address`, or
 * 0. */
uintptr_t stack_probe(uintptr_t sp, uintptr_t top, uintptr_t address);
