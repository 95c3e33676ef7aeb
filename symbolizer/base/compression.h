/* Decompression of zlib, gzip, zstd and xz data, and gzip compression. */
#pragma once

#include "base/error.h"

/* The most that data may expand to. Real profiles and debug data expand 3 to 20 times. */
static inline size_t decompress_limit(size_t compressed_size)
{
	return MIN(MAX(100 * compressed_size, (size_t)64 << 20), (size_t)4 << 30);
}

enum compression {
	COMPRESSION_ZLIB, /* With a zlib or a gzip header. */
	COMPRESSION_ZSTD,
	COMPRESSION_XZ,
};

/* Appends to `out` as much as can be decompressed, even on failure. The message names no file. */
bool decompress(enum compression compression, struct bytes in, byte_buffer *out, struct error *err);

/* A quicker form, for data whose decompressed `size` is stated. `out` must be empty. */
bool decompress_sized(enum compression compression, struct bytes in, uint64_t size,
		      byte_buffer *out, struct error *err);

void compress_gzip(FILE *out, struct bytes plain);
