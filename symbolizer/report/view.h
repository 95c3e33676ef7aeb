/* The part of a profile that a report shows: one of its values, after every filter. All formats
 * read this, and the profile stays as it is, so that the prompt can filter it again. */
#pragma once

#include "base/pattern.h"
#include "profile/profile.h"

#define NO_STEP UINT32_MAX

/* Any member may be null. */
struct filter {
	const char *value; /* The name of one of the profile's types. */
	const char *focus, *ignore, *hide, *thread, *process;
	const char *suppressions; /* A file. */
	/* Of a profile with waits, both the CPU samples and the waits get entries. Otherwise only
	 * those do that `value` counts. */
	bool keeps_every_value;
	const struct thread *only_thread; /* It matches under any of its names. */
};

/* Whether it can leave whole stacks out. */
static inline bool filter_chooses(const struct filter *filter)
{
	return filter->focus || filter->ignore || filter->thread || filter->process;
}

/* One shown frame of a stack. A caller comes before its callees. */
struct step {
	uint32_t caller, frame;
};

typedef VECTOR(struct step) step_list;

struct entry {
	const struct sample *sample;
	uint32_t step;
	int64_t count; /* Negative for the base, and 0 for a superseded dump. */
};

struct view {
	const struct profile *profile;
	size_t type;
	step_list steps;
	VECTOR(struct entry) entries;
	bool *hidden;   /* Indexed by frame. */
	bool *focused;  /* Likewise. It matches --focus, and is not hidden. */
	bool *is_brief; /* By function: its label needs no @ suffix. It may be null. */
	bool *chosen_threads, *chosen_processes; /* By --thread and --process. */
	bool has_base;
	bool has_full_names; /* No list of parameters is shortened. */
	int64_t total;
	int64_t unfocused; /* The total before --focus and --ignore, which is pprof's "Total". */
	int64_t suppressed[MAX_VALUES];
};

/* The caller calls view_deinit() also on failure. */
bool view_build(struct view *view, const struct profile *profile, const struct filter *filter,
		struct error *err);
void view_deinit(struct view *view);

static inline bool view_is_of_waits(const struct view *view)
{
	return kind_counts_waits(&view->profile->kind, view->type);
}

/* Like an entry's `count`, but for any of the profile's value types. */
int64_t view_value(const struct view *view, const struct entry *entry, size_t type);

static inline const struct frame *view_frame(const struct view *view, uint32_t step)
{
	return &view->profile->frames.at[view->steps.at[step].frame];
}

static inline const struct location *view_location(const struct view *view, uint32_t step)
{
	return &view->profile->locations.at[view_frame(view, step)->location];
}

static inline const struct function *view_function(const struct view *view, uint32_t step)
{
	return &view->profile->functions.at[view_frame(view, step)->function];
}

/* The name that reports show for the function with this index. */
static inline const char *view_name(const struct view *view, uint32_t function)
{
	const struct function *named = &view->profile->functions.at[function];

	if (view->is_brief && view->is_brief[function])
		return named->brief;
	return view->has_full_names ? function_full_name(named) : named->name;
}

static inline bool function_matches(struct pattern *pattern, const struct function *function)
{
	return pattern_matches(pattern, function->name) ||
	       pattern_matches(pattern, function->unabridged) ||
	       (function->brief != function->name && pattern_matches(pattern, function->brief));
}

/* Whether this step is the outermost shown frame of its location. */
bool view_ends_location(const struct view *view, uint32_t step);
