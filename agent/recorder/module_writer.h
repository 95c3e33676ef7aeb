/* Describes a mapping to the host. */
#pragma once

#include "recorder/processes.h"
#include "shared/journal_writer.h"

/* The mapping must be identified, and its process must have its number in the journal. */
void module_write(struct journal_writer *writer, const struct process *process,
		  struct code_mapping *mapping);
