/* Bytes that are collected in memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. `data` is from allocate(). */
struct buffer {
	uint8_t *data;
	size_t size;
};

/* It also serves as a journal_sink. */
void buffer_add(void *buffer, const void *data, size_t size);
