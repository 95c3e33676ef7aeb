/* Reads crossprof's own format. docs/file-format.md describes it. */
#pragma once

#include "profile/journal_source.h"
#include "profile/read.h"

/* A zeroed struct is empty. */
struct journal_summary {
	bool ended; /* It has its end record, or a notice has told of the lack. */
	bool damaged;
	bool is_outside; /* It was recorded from outside. */
	bool is_refused; /* Its version or event is not supported, or a copy spoilt it. */
	size_t cut_at;   /* Where an unfinished record starts, or 0. */
};

/* If `kind` is not null, events of any other kind are refused. */
bool journal_read(const struct reading *reading, const char *path, struct journal_source source,
		  const struct profile_kind *kind, struct journal_summary *summary,
		  struct error *err);

/* Adds the periods of a CPU profile's samples to `leaves`, by their pcs. */
void journal_count_leaves(struct journal_source source, struct map *leaves);

/* Whether it is a journal whose first record is the event `name`. */
bool journal_starts_with_event(struct bytes start, const char *name);

/* Whether every record is intact, and the last is the end record. */
bool journal_is_whole(struct journal_source source);
