/* Finds the very file that a process has mapped, wherever it is by now, and reads its facts. */
#pragma once

#include "recorder/file_facts.h"
#include "recorder/processes.h"

/*
 * Sets `is_identified`. If the file was found, it sets `is_read` and `file->facts`, and moves the
 * mapping's end down to that of the code. A mapping that holds no code is left empty.
 */
void identify_mapping(struct process *process, struct code_mapping *mapping);

/* Whether the file has been overwritten since. A new mapping of it can then look just like the old
 * one in /proc. */
bool identify_is_stale(struct process *process, struct code_mapping *mapping);

/* The segment that a mapping with `is_read` holds, or null if it is no ELF file's code. */
const struct code_segment *identify_segment(const struct code_mapping *mapping);
