/* Finds the thread that holds a lock of a live process. */
#pragma once

#include "recorder/processes.h"
#include "shared/futex.h"
#include "shared/wait_records.h"

/* It sets all but the record's times. The holder's id is of our own pid namespace. */
struct holder_record lock_holder_read(struct process *process, const struct futex_wait *futex,
				      unsigned word_size);
