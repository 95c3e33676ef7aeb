/* Carries captures from signal handlers to the service thread.
 *
 * Each lane is a ring with one writer at a time. A handler never waits: it takes the first lane
 * that is free and has room, so on a quiet board only one lane's memory is ever touched. */
#pragma once

#include "core/capture.h"

struct lane;

/* Before any handler runs. The first call fixes the limits. False if memory is short. */
bool lanes_open(struct capture_limits limits);

/* Signal-safe. Null if every lane is busy or full. Each claim needs a release. */
struct lane *lanes_claim(struct capture **capture);

/* Signal-safe. Passes on `capture`, unless it is null. True if the lane is filling up. */
bool lanes_release(struct lane *lane, const struct capture *capture);

/* Hands over each waiting capture, which `take` may change but not keep. */
void lanes_drain(void (*take)(struct capture *));

/* Waits, for a second at most, until every handler that holds a lane has left. */
void lanes_settle(void);

/* Frees the lanes that the parent's other threads held. */
void lanes_after_fork(void);
