/* Turns a finished journal into a gperftools profile that carries the journal inside it.
 * For the service thread, while the module table is open. */
#pragma once

#include "core/journal.h"

struct pprof_export {
	uint32_t period_us;
	size_t stack_words; /* The most stack words in one sample. */
	bool sync;
	uint64_t patience; /* How long it may hold up an exit. */
};

/*
 * Writes the new file beside the journal, and renames it over the journal. Returns 0 and stores its
 * size. On failure it leaves the journal as it is, and returns a negative errno: -EFBIG if the
 * result would exceed the size cap, -ESTALE if the journal was moved or deleted, and -ETIME once an
 * exit has waited for `patience`.
 */
long pprof_export_replace(const struct journal *journal, const struct pprof_export *how,
			  uint64_t *size);

/* Whether the file in `location` is a finished one that `process` wrote. */
bool pprof_export_is_of(const struct output_location *location,
			const struct process_record *process);
