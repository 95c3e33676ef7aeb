/* Expands a library that the build has compressed with `gzip -n`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define GZIP_FIRST_BYTE 0x1f

/* The result is from allocate(). The input is a part of this program, and so is not checked. */
uint8_t *gunzip(const uint8_t *start, const uint8_t *end, size_t *size);
