/* The member "waits" of --json. docs/waits.md lists what it holds. */
#pragma once

#include "report/report.h"

/* Prints nothing if the profile has no waits. The report may be of any value. */
bool waits_print_json(FILE *out, const struct report *report, struct error *err);
