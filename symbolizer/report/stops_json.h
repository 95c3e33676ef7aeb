/* Crashes and backtraces, for --json and --html. docs/backtraces.md lists the members. */
#pragma once

#include "report/report.h"

/* Prints its members, each after a comma. With `only_examples`, the other crashes of a group have
 * no stacks. */
void stops_print_json(FILE *out, const struct report *report, bool only_examples);
