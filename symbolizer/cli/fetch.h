/* Fetches profiles over HTTP, by pprof's remote protocol. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

#define FETCH_LIMIT ((size_t)256 << 20)

/* Whether an operand is a URL or HOST:PORT, and neither a file nor the mistyped name of one. */
bool fetch_applies(const char *operand);

/*
 * Asks for a profile of `seconds`, and waits `timeout` seconds more. Saves a copy, since the same
 * profile cannot be fetched twice. The caller frees `contents`.
 */
bool fetch_profile(const char *operand, unsigned seconds, unsigned timeout, byte_buffer *contents,
		   struct notices *notices, struct error *err);
