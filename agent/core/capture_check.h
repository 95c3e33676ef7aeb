/* Keeps the module table current, and checks each capture against it. For the service thread. */
#pragma once

#include "core/capture.h"

/* `unloaded` is called for each module that disappears. Returns 0 or a negative errno. */
long capture_check_open(void (*unloaded)(const struct module *));

/* Both look for libraries that came or went: the first at once, for the end of a profile, and the
 * second only if it is due. */
void capture_check_refresh(void);
void capture_check_tick(uint64_t now);

/* Removes from `capture` every value but stack addresses and addresses in modules that have not
 * changed since it was taken. If the pc fails that test, the sample gets SAMPLE_UNPLACED. */
void capture_check_apply(struct capture *capture);
