/* Carries captures from signal handlers to the service thread.
 *
 * There are several ring buffers, each with one writer at a time. A handler never waits: it takes
 * the first ring that is free and has room, so on a quiet board only one ring's memory is ever
 * touched. */
#pragma once

#include "core/capture.h"

struct ring;

/* Before any handler runs. The first call fixes the limits. False if memory is short. */
bool rings_open(struct capture_limits limits);

/* Claims a ring, and stores where to write the capture. Null if every ring is busy or full. Each
 * claim needs a release. Signal-safe. */
struct ring *rings_claim(struct capture **capture);

/* Publishes `capture`, unless it is null. True if the ring is filling up. Signal-safe. */
bool rings_release(struct ring *ring, const struct capture *capture);

/* Hands over each waiting capture, which `take` may change but not keep. False if there is
 * none. */
bool rings_drain(void (*take)(struct capture *));

/* Waits, for a second at most, until every handler that holds a ring has left. */
void rings_settle(void);

/* Frees the rings that the parent's other threads held. */
void rings_after_fork(void);
