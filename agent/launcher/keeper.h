/* The keeper: a small process that holds the libraries for as long as the program runs. The
 * program can then inherit no descriptor, or close them all, and still pass the libraries on. */
#pragma once

#include <stddef.h>

#include "launcher/payload.h"

/*
 * Starts a keeper for the calling process, which must have one thread. The keeper holds the
 * payloads until that process ends, even after an exec, and then removes them. The caller's signal
 * mask, dispositions and pending signals stay as they were, and wait finds no new child. Returns
 * the keeper's pid as /proc has it, or a negative errno.
 */
int keeper_start(const struct payload *payloads, size_t count);
