/* Reads memory that another thread may unmap at any moment, by passing it through a pipe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct peek {
	int pipe[2];
};

/* Returns 0 or a negative errno. */
long peek_open(struct peek *peek);
void peek_close(struct peek *peek);

bool peek_read(const struct peek *peek, uintptr_t address, void *out, size_t size);
