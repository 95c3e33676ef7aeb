/* Adds up a comparison's samples by row and by run, with what is known of their noise. */
#pragma once

#include "report/comparison.h"

/* Fills in a comparison that has its view and its tree, except for `is_noise`. */
void observations_make(struct comparison *comparison, bool is_of_functions);
