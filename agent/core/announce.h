/* Writes the records that say which code is where. For the service thread. */
#pragma once

#include "core/journal.h"
#include "core/modules.h"

/* A path is long only where there is no image. */
#define ANNOUNCE_MAX (MODULE_RECORD_FIXED + 128 + JOURNAL_MAX_IMAGE)

/* Makes the payload of a module's record, and returns its end. */
uint8_t *announce_describe(uint8_t payload[ANNOUNCE_MAX], const struct module *module);

/* Marks the module as announced, unless the journal is full. */
void announce_module(struct journal *journal, struct module *module);

void announce_unload(struct journal *journal, const struct module *module);

/* Lists the current table as text, for pprof. */
void announce_mappings(struct output *output);
