/* Says what the recordings from outside cover, and what they lack. */
#pragma once

#include "profile/profile.h"

/* Writes a few lines however many files and processes there are, and none for the base.
 * `is_excerpt` says that --time has dropped samples, which the files' own totals still include. */
void outside_accounts_give(const struct profile *profile, bool is_excerpt, struct notices *notices);

/* Only those of its lines that concern names and stacks, for a report on waits. */
void outside_accounts_give_naming(const struct profile *profile, struct notices *notices);

/* Its line on why the recorder got no names for the kernel, or null. */
const char *outside_accounts_kernel_names(const struct capture *capture);
