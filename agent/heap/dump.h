/*
 * Writes a heap dump: gperftools' text, with a journal embedded in it. The service thread calls
 * these with the lock held. docs/file-format.md describes the format.
 */
#pragma once

#include "core/output.h"
#include "shared/heap_records.h"

/* A row's figures as sampled, not scaled up to estimates. */
struct row_record {
	enum row_kind kind;
	uint64_t live_objects, live_bytes, objects, bytes;
	uint64_t peak_objects, peak_bytes;
};

struct dump {
	struct process_record process;
	struct heap_record heap;
	uint32_t notes; /* One bit for each enum note_kind. */
	/* Fills in a site's figures for `row->kind`. A row with no objects is left out. */
	void (*row)(uint32_t site, struct row_record *row);
};

/* Writes `what` to a descriptor, and returns 0 or a negative errno. dump_write takes a struct dump.
 */
typedef long dump_writer(const void *what, int fd);
dump_writer dump_write;

/*
 * A dump file appears complete or not at all, even after a power cut. dump_begin_file returns a
 * descriptor for dump_commit_file, which is slow and needs no lock. No other dump may come in
 * between. These two and dump_to_memory return a negative errno on failure.
 */
int dump_begin_file(dump_writer *write, const void *what, int directory);
long dump_commit_file(int fd, int directory, const char *name);

/* `*text` ends with a NUL. The caller frees its `*size` bytes with sys_release. */
long dump_to_memory(const struct dump *dump, int directory, char **text, size_t *size);
