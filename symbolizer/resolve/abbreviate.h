/*
 * Cuts the long lists of parameters in names down to those that tell functions apart, as in
 * `kernel::run(.., float const*, ..)`. Names that differed still differ, and equal ones stay equal.
 */
#pragma once

#include "profile/profile.h"

/* Call it once, when the functions have their final names. It sets `unabridged`. */
void abbreviate_names(struct profile *profile);
