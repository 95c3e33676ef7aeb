/* Keeps the module table current, and holds each capture to it. For the service thread. */
#pragma once

#include "core/capture.h"

/* `unloaded` hears of each module that goes. Returns 0 or a negative errno. */
long capture_check_open(void (*unloaded)(const struct module *));

/* Both look for libraries that came or went: at once, or if it is time to. */
void capture_check_look(void);
void capture_check_tick(uint64_t now);

/* Leaves in `capture` only stack addresses, and addresses in code that was the same when it was
 * taken as in the current table. A pc that fails this is flagged. */
void capture_check_check(struct capture *capture);
