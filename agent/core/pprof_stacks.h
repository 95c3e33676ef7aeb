/* Reads back a journal, unwinds its samples as far as the board can, and writes them as the records
 * of a gperftools file. For the service thread, while the module table is open. */
#pragma once

#include "core/journal.h"
#include "core/service_wait.h"

/* `max_words` is the most that a sample holds. Returns 0 or a negative errno: -ETIME if its
 * patience has run out. */
long pprof_stacks_write(const struct journal *journal, size_t max_words, struct patience *patience,
			struct output *output);
