/* Reads the input of --symbols: lines of /proc/PID/maps, and lines with an address each. */
#pragma once

#include "profile/read.h"

/* Makes a sample of each address, in order. Without maps, addresses are looked up in `program`,
 * which gives the program's code as it was linked. */
void addresses_read(const struct reading *reading, struct bytes text, struct mapping program);
