/* What a request asks to have recorded, and where its files are to go. */
#pragma once

#include "request.h"

struct plan {
	const struct request *request;
	struct pool *pool;
	bool cpu, heap, leaks, guard, waits, backtrace;
	bool is_outside;           /* Nothing is loaded into a program. */
	const char *needs_library; /* A flag that works only inside the program, or null. */
	bool reports_heap;         /* The report's flags ask for heap dumps. */
	double patience;           /* As in struct link. */
	double delay, duration;    /* Each may be 0. */
	double stop_after; /* When to end a recording whose program may run on, or 0 for never. */
	const char *name;  /* For files that the user has not named. */
	const char *profile_name, *heap_prefix; /* With no directory. */
	const char *folder; /* On the host. Null until plan_make_folder(), if it is to be new. */
	bool owns_folder;   /* It holds nothing but this recording. */
	const char *cache;
};

/* Fails if the flags do not go together. The strings live in the request's pool. */
bool plan_init(struct plan *plan, struct request *request, struct error *err);

/* Whether both paths exist on the host, and lead to one place. */
bool is_same_file(const char *a, const char *b);

/* Makes sure that the profile can be kept. */
bool plan_make_folder(struct plan *plan, struct error *err);

/* Adds the agent's arguments, which make it write to the directory `files` on the board. */
void plan_list_arguments(const struct plan *plan, const char *files, string_list *words);
