/* Writes the records that say which code is where. For the service thread. */
#pragma once

#include "core/journal.h"
#include "core/modules.h"

/* Marks the module as announced, unless the journal is full. */
void announce_module(struct journal *journal, struct module *module);

void announce_unload(struct journal *journal, const struct module *module);
