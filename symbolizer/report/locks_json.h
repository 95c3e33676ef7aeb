/* Locks and deadlocks, for --json. docs/locks.md lists the members. */
#pragma once

#include "report/report.h"

/* Prints its members, each after a comma. The profile must have waits, or be a backtrace. */
void locks_print_json(FILE *out, const struct report *report);
