/* Sums up some waits for one lock: who held it for how much of their time, and what that thread was
 * doing. Times are those of the waiters, so a moment with two of them counts twice. */
#pragma once

#include "locks/locks.h"

/* A place in the program's own code. Stacks that agree in its first few frames share one. */
struct place {
	uint32_t stack; /* The first that had it. */
	struct frame_walk own;
	const struct function *callee; /* As frames_own() gives it. */
};

/* How many of a place's frames tell it apart. */
#define PLACE_FRAMES 4
#define NO_PLACE UINT32_MAX

/* A zeroed one with a profile is empty. */
struct places_of_stacks {
	const struct profile *profile;
	VECTOR(struct place) list;
	struct map by_stack, by_frames;
};

/* `with_line` also tells places apart by the line of their first frame. */
uint32_t places_find(struct places_of_stacks *places, uint32_t stack, bool with_line);
void places_release(struct places_of_stacks *places);

struct activity {
	double us;
	bool is_running;
	enum wait_kind kind;     /* Unless it is running. */
	const struct lock *lock; /* That it waits for in turn, or null. */
	uint32_t place;          /* NO_PLACE for running time that no sample covers. */
	double samples;          /* Of a running one. */
};

struct holder_tally {
	struct hold who; /* Its times mean nothing. */
	double us;
	VECTOR(struct activity) activities; /* The longest first. None if it was not recorded. */
};

typedef VECTOR(struct holder_tally) holder_list;

/* The longest first. `waits` are indexes in locks->waits, and must all have a lock. */
holder_list holder_tallies_of(const struct locks *locks, struct places_of_stacks *places,
			      wait_indexes waits);
void holder_tallies_deinit(holder_list *holders);
