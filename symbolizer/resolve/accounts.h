/* Compares the sampled time with the time that the program really used. */
#pragma once

#include "profile/profile.h"

/* Says at which rate the samples came, and what time went unsampled or was lost, and why. */
void accounts_give(const struct profile *profile, bool compares_dumps, struct notices *notices);
