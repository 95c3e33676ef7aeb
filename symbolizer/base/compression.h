/* Decompression of zlib, gzip, zstd and xz data, and gzip compression. */
#pragma once

#include "base/error.h"

#define GZIP_MAGIC "\x1f\x8b"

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

/* Returns false to stop. */
typedef bool piece_taker(void *arg, struct bytes piece);

/* The same, with no limit but the taker's. If the taker has stopped it, the result means nothing.
 */
bool decompress_in_pieces(enum compression compression, struct bytes in, piece_taker *take,
			  void *arg, struct error *err);

/* Tells by a file's first bytes. Returns false if it is not compressed in one of these ways. */
bool compression_of(struct bytes contents, enum compression *compression);

/* Gives `take` a file's start, decompressed if need be. `take` must return false. It is not called
 * if nothing can be decompressed. */
void decompress_start(struct bytes contents, piece_taker *take, void *arg);

/* A quicker form, for data whose decompressed `size` is stated. `out` must be empty. */
bool decompress_sized(enum compression compression, struct bytes in, uint64_t size,
		      byte_buffer *out, struct error *err);

void compress_gzip(FILE *out, struct bytes plain);

/* zlib's CRC-32. */
uint32_t crc32_of(struct bytes bytes);
