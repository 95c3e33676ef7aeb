/* Recognizes a core, and decompresses it. A core is mostly zeros, which here take no memory. */
#pragma once

#include "base/error.h"

/* The limits on a compressed core: its size, and how much of that is not zeros. */
#define CORE_MAX_UNPACKED ((size_t)64 << 30)
#define CORE_MAX_UNPACKED_DATA ((size_t)4 << 30)

/* Whether it starts as an ELF core does, as it is or when gzip, xz or zstd is undone. */
bool core_has_magic(struct bytes contents);

struct unpacked_core {
	struct bytes bytes;
	/* The rest is private. */
	size_t mapped, data;
};

/* A plain core is only borrowed. One whose compressed data is cut or damaged gets a notice, and is
 * unpacked as far as it goes. */
void core_unpack(const char *path, struct bytes contents, struct unpacked_core *core,
		 struct notices *notices);
void core_release(struct unpacked_core *core);
