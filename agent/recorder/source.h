/* A way of taking samples from outside. */
#pragma once

#include "recorder/recording.h"

enum source_verdict {
	SOURCE_READY,
	SOURCE_REFUSED, /* The user has been told why, and what to do. */
	/* This way is closed, but another may work. Nothing has been printed. */
	SOURCE_UNAVAILABLE,
};

/* What a source's `open` gives back. */
struct source_offer {
	void *state;               /* The first argument of its other functions. */
	struct event_record event; /* What its samples count. */
	/* With SOURCE_UNAVAILABLE: the cause, and the remedy. Neither ends with a full stop. */
	char cause[160], remedy[256];
};

struct source {
	enum outside_method method;
	/* Checks that it can sample what `recording->settings` asks for, and disturbs nothing. */
	enum source_verdict (*open)(struct recording *recording, struct source_offer *offer);
	/* Optional. It stands in for `step` until `start`, and only keeps track of the processes.
	 */
	bool (*follow)(void *state, uint32_t microseconds);
	void (*start)(void *state);
	/* Records samples for at most `microseconds`. All signals are blocked. Returns false when
	 * all the processes have gone. */
	bool (*step)(void *state, uint32_t microseconds);
	/* Records what is left, and lets go of the processes. It may come without `start`. */
	void (*close)(void *state);
};

extern const struct source perf_source, ptrace_source, proc_source;
