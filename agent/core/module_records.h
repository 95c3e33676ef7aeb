/* Writes the records that say which module is at which address. For the service thread. */
#pragma once

#include "core/journal.h"
#include "core/modules.h"

/* A record has a long path or an image, but never both. */
#define MODULE_RECORDS_MAX (MODULE_RECORD_FIXED + 128 + JOURNAL_MAX_IMAGE)

/* Makes the payload of a module's record, and returns its end. */
uint8_t *module_records_describe(uint8_t payload[MODULE_RECORDS_MAX], const struct module *module);

/* Marks the module as recorded, unless the journal is full. */
void module_records_write(struct journal *journal, struct module *module);

void module_records_unload(struct journal *journal, const struct module *module);

/* Writes the current modules in the format of /proc/self/maps, for pprof. */
void module_records_mappings(struct output *output);
