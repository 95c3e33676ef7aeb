/* How much of the process is in memory. For the service thread. */
#pragma once

#include "shared/heap_records.h"

/* Fills in the record's resident sizes. It leaves those alone that it cannot learn. */
void resident_measure(struct heap_record *record);
