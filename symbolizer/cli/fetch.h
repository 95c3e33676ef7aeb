/* Profiles from a program that serves them over HTTP, as pprof's remote protocol has it. */
#pragma once

#include "base/error.h"
#include "base/pool.h"

#define FETCH_LIMIT ((size_t)256 << 20)

/* Whether an operand is a URL or HOST:PORT, and neither a file nor the mistyped name of one. */
bool fetch_applies(const char *operand);

/* Asks for `seconds` of profile, and waits `timeout` more. Keeps a copy, as it cannot be had
 * again. The caller frees `contents`. */
bool fetch_profile(const char *operand, unsigned seconds, unsigned timeout, byte_buffer *contents,
		   struct notices *notices, struct error *err);
