/* Works out from a lock's sightings who held it when. */
#pragma once

#include "locks/locks.h"

/* Sorts the word's sightings, drops those that no wait was blocked for, and fills its holds. */
void holds_derive(const struct locks *locks, struct lock_word *word);

/* Why a stretch of this word's waits that has no sighting has no holder. */
enum holder_doubt holds_doubt_of(const struct lock_word *word);
