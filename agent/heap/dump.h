/* Writes a heap dump: gperftools' text, which carries a journal. For the service thread, under the
 * guard. docs/file-format.md describes it. */
#pragma once

#include "core/output.h"
#include "shared/heap_records.h"

struct dump {
	struct process_record process;
	struct heap_record heap;
	/* Gives one kind of row of a site. It is left out if it has no objects. */
	void (*row)(uint32_t site, struct row_record *row);
};

/* Both return 0 or a negative errno. The file appears whole or not at all. */
long dump_to_file(const struct dump *dump, int directory, const char *name);

/* The caller gives `*text`, of `*size` bytes, to sys_release. It ends with a NUL. */
long dump_to_memory(const struct dump *dump, int directory, char **text, size_t *size);
