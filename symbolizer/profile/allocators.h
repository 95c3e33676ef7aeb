/* The frames that heap reports leave out, so that memory counts for the code that asked for it. */
#pragma once

#include <stdbool.h>

/* `module` may be null. */
bool is_allocator(const char *function, const char *module);

/* The same for the functions that release a block. */
bool is_deallocator(const char *function);
