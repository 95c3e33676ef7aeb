/* Identifies a mapped file by its first page, which is all of it that a core has. */
#pragma once

#include "coredump/core.h"
#include "shared/records.h"

/* `base` is where the file's first byte is mapped, and `record` has the start and size of a later
 * mapping. If that mapping is code, sets the record's offset, link-time address and identity.
 * Returns false if it is not, or if the core lacks the page. */
bool core_identify(const struct core *core, uint64_t base, struct module_record *record);
