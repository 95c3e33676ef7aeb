/* Finds the site of a stack that has been seen before, with no unwinding. Under the lock.
 *
 * A capture's result follows from sp, the stack words that it uses, and the libraries. A replay is
 * the list of those words and of the capture's probes, in order, with the site that came of them.
 * If all of them are the same again, a new capture could only find the same site. A stale word
 * cannot match in place of a live one, since the words before it decide where each is read. */
#pragma once

#include "heap/calls.h"

/* The site of the stack that made `call`, or 0. `top` is from stack_capture_top. After a 0, the
 * caller must capture that stack, and then call replays_end. */
uint32_t replays_find(const struct call *call, uintptr_t top);

/* Keeps what has been noted since replays_find as the replay of `site`, unless that is 0. */
void replays_end(uint32_t site);

/* A capture calls these, for each word that its result depends on and each probe that succeeds.
 * They do nothing unless replays_find has just failed. */
void replays_note_word(uintptr_t address, uintptr_t value);
void replays_note_probe(uintptr_t page, uintptr_t end);

/* The capture depends on more than it has noted, so its replay is not kept. */
void replays_give_up(void);

/* Forgets all replays, and gives their memory back. */
void replays_clear(void);
