/* Tells what a recording's waits add up to, and which of their figures are estimates or missing. */
#pragma once

#include "profile/profile.h"

/* The profile must have waits. */
void wait_accounts_give(const struct profile *profile, bool is_excerpt, struct notices *notices);
