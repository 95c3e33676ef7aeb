/* Writes a heap dump: gperftools' text, which carries a journal. For the service thread, under the
 * lock. docs/file-format.md describes it. */
#pragma once

#include "core/output.h"
#include "shared/heap_records.h"

/* A row's figures, before sampling is undone. */
struct row_record {
	enum row_kind kind;
	uint64_t live_objects, live_bytes, objects, bytes;
};

struct dump {
	struct process_record process;
	struct heap_record heap;
	uint32_t notes; /* Bits, by enum note_kind. */
	/* Gives one kind of row of a site. It is left out if it has no objects. */
	void (*row)(uint32_t site, struct row_record *row);
};

/* A file appears whole or not at all, even after a power cut. The first step returns a descriptor
 * for the second, which is the slow one and needs no lock. No other dump may come in between.
 * All three return a negative errno on failure. */
int dump_begin_file(const struct dump *dump, int directory);
long dump_commit_file(int fd, int directory, const char *name);

/* The caller gives `*text`, of `*size` bytes, to sys_release. It ends with a NUL. */
long dump_to_memory(const struct dump *dump, int directory, char **text, size_t *size);
