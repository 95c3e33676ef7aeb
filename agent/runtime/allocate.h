/* Memory for a program with one thread. Running out of it ends the program, with a message. */
#pragma once

#include <stddef.h>

/* The memory is zeroed, and aligned for any type. A large block costs nothing until it is used. */
void *allocate(size_t size);

/* Like realloc, for an array. */
void *reallocate(void *memory, size_t count, size_t size);

/* It accepts null. */
void release(void *memory);
