/* The exit status that --strict and --fail-above give, once the report is written. */
#pragma once

#include "cli/inputs.h"
#include "cli/options.h"

#define EXIT_BAD_MODULE 3
#define EXIT_REGRESSION 4

/* Its reasons become notices. It is EXIT_SUCCESS if neither flag was given. */
int verdict_give(struct inputs *inputs, const struct options *options);
