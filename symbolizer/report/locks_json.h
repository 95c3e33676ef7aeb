/* Locks and deadlocks, for --json. docs/locks.md lists the members. */
#pragma once

#include "report/report.h"

/* Prints its members, each after a comma. Only a profile with waits or a backtrace has any. */
bool locks_print_json(FILE *out, const struct report *report, struct error *err);
