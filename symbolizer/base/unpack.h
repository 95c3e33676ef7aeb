/* The earlier names of compression.h. */
#pragma once

#include "base/compression.h"

#define PACKING_ZLIB COMPRESSION_ZLIB
#define unpack decompress
#define unpack_limit decompress_limit
#define pack_gzip compress_gzip
