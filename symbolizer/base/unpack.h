/* Decompression, and the one compression that reports need. */
#pragma once

#include "base/error.h"

/* Real profiles and debug data shrink about 3 to 20 times. */
static inline size_t unpack_limit(size_t packed_size)
{
	return MIN(MAX(100 * packed_size, (size_t)64 << 20), (size_t)4 << 30);
}

enum packing {
	PACKING_ZLIB, /* With a zlib or a gzip header. */
	PACKING_ZSTD,
	PACKING_XZ,
};

/* Appends to `out`, also on failure: as much as could be unpacked. The message names no file. */
bool unpack(enum packing packing, struct bytes in, byte_buffer *out, struct error *err);

/* The same for data that is said to unpack to `size` bytes, which is quicker. `out` is empty. */
bool unpack_sized(enum packing packing, struct bytes in, uint64_t size, byte_buffer *out,
		  struct error *err);

void pack_gzip(FILE *out, struct bytes plain);
