/* The comparison of runs in --json. */
#pragma once

#include "report/report.h"

/* Prints a comma and the member `comparison`, if the profile has a base. */
bool compare_print_json(FILE *out, const struct report *report, struct error *err);
