/* Takes one sample of one thread by perf events, which the thread cannot notice. */
#pragma once

#include "recorder/recording.h"

enum once_trigger {
	ONCE_RUNNING,
	ONCE_SWITCHING, /* When it next leaves its processor. */
};

enum once_result {
	ONCE_TAKEN,
	ONCE_MISSED,      /* It has waited all the time. */
	ONCE_UNAVAILABLE, /* It has not waited. */
};

/* The stack is in one piece, which lasts until the next call. */
enum once_result perf_once(uint32_t tid, enum once_trigger trigger, uint32_t microseconds,
			   struct user_state *user);
