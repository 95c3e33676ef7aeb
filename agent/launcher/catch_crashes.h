/* Makes the kernel hand each crash to this program. */
#pragma once

#include "launcher/flags.h"

/* Returns the exit status. */
int catch_crashes(const struct plan *plan);
