/* What a stack's names say of a wait: the sort of lock, and where the program's own code begins. */
#pragma once

#include "profile/profile.h"

enum lock_sort {
	LOCK_UNKNOWN,
	LOCK_MUTEX,
	LOCK_RWLOCK,
	LOCK_JOIN,
	LOCK_CONDITION, /* Also a semaphore or a barrier. */
	/* A condition's wait that leads into unnamed code of glibc. It takes its mutex again there.
	 */
	LOCK_CONDITION_OR_MUTEX,
	LOCK_INTERNAL, /* One of libc's own, as in malloc and stdio. */
	LOCK_OTHER,    /* Anything else, such as the futex of a language's runtime. */
};

/* Such as "mutex". */
const char *lock_sort_name(enum lock_sort sort);

/* For a stack that waits on a futex. */
enum lock_sort frames_lock_sort(const struct profile *profile, uint32_t stack);

/* Whether it waits in a function that only musl has. */
bool frames_are_of_musl(const struct profile *profile, uint32_t stack);

/* A place in a stack, from which its frames can be visited outwards. */
struct frame_walk {
	const struct profile *profile;
	uint32_t stack;
	const struct frame *frame; /* Null past the root. */
};

struct frame_walk frame_walk_from(const struct profile *profile, uint32_t stack);

/* It leaves out the kernel's frames, unless the stack has nothing else. */
struct frame_walk frame_walk_from_user(const struct profile *profile, uint32_t stack);
void frame_walk_next(struct frame_walk *walk);

static inline const struct function *frame_walk_function(const struct frame_walk *walk)
{
	return &walk->profile->functions.at[walk->frame->function];
}

/* Whether it has come to libc's code that starts a thread or a program. */
bool frame_walk_is_at_start(const struct frame_walk *walk);

/* Such as "lookup at db.c:12". The text is not escaped. */
const char *frame_walk_text(const struct frame_walk *walk, struct pool *pool);

/*
 * The innermost frame that is not of the kernel, libc or a language's wrapper for locks. If there
 * is none, it is the outermost with any code. `callee` gets the outermost named function of libc
 * that was passed on the way, or null.
 */
struct frame_walk frames_own(const struct profile *profile, uint32_t stack,
			     const struct function **callee);
