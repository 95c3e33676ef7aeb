/* Says how a heap profile compares with its own peak, and with its process's resident size. */
#pragma once

#include "profile/profile.h"

void memory_accounts_give(const struct profile *profile, struct notices *notices);

/* For --peak. Leaves out the dumps that do not record their peak, with a notice. Returns false if
 * that leaves none, or takes a base. The profile must be finished. */
bool memory_accounts_require_peak(struct profile *profile, struct notices *notices);
