/* Reads crossprof's own format. docs/file-format.md describes it. */
#pragma once

#include "profile/journal_source.h"
#include "profile/read.h"

/* Starts as zeros. The caller frees `leaves`. */
struct journal_summary {
	bool ended, damaged, too_new;
	size_t cut_at;     /* Where an unfinished record starts, or 0. */
	struct map leaves; /* From a pc to its periods, plus one. */
};

bool journal_read(const struct reading *reading, const char *path, struct journal_source source,
		  struct journal_summary *summary, struct error *err);

/* Whether every record is sound, and the last is the end. */
bool journal_is_whole(struct journal_source source);
