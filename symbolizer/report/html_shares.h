/* Divides the time between a lane's single waits among the states, slot by slot. */
#pragma once

#include "report/html_lanes.h"

/* How many of a lane's slots may differ from the one before, for the page to stay small. */
size_t shares_quota(const struct lanes *lanes);

/* Prints the array that page-lanes-model.js calls `shares`. */
void shares_print(FILE *out, const struct lane *lane, size_t quota);
