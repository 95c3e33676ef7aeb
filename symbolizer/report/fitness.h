/* Whether the two sides of a comparison measured the same thing, and all of it. */
#pragma once

#include "report/comparison.h"

/* Fails with the first reason why the comparison could mislead. Lesser doubts become notices. */
bool fitness_check(const struct comparison *comparison, struct error *err);

/* The percentage of one side's samples or allocations that the agents could not record. */
double fitness_lost_percent(const struct comparison *comparison, enum side side);
