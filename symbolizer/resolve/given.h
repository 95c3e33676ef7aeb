/* Functions whose names came with the profile. */
#pragma once

#include "resolve/functions.h"

/* Adds the function of `given`, which is one of the frames at `location`, and returns its index. */
uint32_t given_function(struct functions *functions, struct location *location,
			const struct given_frame *given, bool keep_templates);
