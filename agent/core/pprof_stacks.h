/* Reads back a journal, and unwinds its samples as far as the board can.
 * For the service thread, while the module table is open. */
#pragma once

#include "core/journal.h"

#define PPROF_STACKS_MAX_DEPTH 254 /* gperftools' own limit. */

/* Gets the leaf's pc and then return addresses, with no Thumb bits. Returns whether to go on. */
typedef bool pprof_stacks_sink(uint32_t weight, const uintptr_t *pcs, size_t depth, void *arg);

/* `max_words` is the most that a sample holds. Returns 0 or a negative errno: -ETIME if the sink
 * has stopped it. */
long pprof_stacks_visit(const struct journal *journal, size_t max_words, pprof_stacks_sink *sink,
			void *arg);
