#include "report/html_reasons.h"

#include <inttypes.h>
#include <string.h>

#include "profile/naming.h"
#include "profile/processes.h"

#define CONVERT_AGAIN "Convert the original profile again, with the binaries and their debug files."
#define UNPLACED "This address is in no library that the profile lists, so no file can name it."

static const char *why_marker(const char *name)
{
	switch (profile_marker_called(name)) {
	case PC_INCOMPLETE:
		return "This is no function. It is the root of the stacks whose outer callers are "
		       "not known. Health has what crossprof reported on them.";
	case PC_UNKNOWN:
		return "This is code that the profile places in no library, such as one that was "
		       "unloaded at once.";
	case PC_HIDDEN:
		return "This is no function. It stands for the stacks whose frames are all hidden.";
	case PC_NO_STACK:
		return "This is no function. It has the cost for which no stack was recorded.";
	default:
		return NULL;
	}
}

/* Null if it has a name. */
static const char *why_unnamed(const struct profile *profile, const struct frame *frame)
{
	const struct location *location = &profile->locations.at[frame->location];
	const struct function *function = &profile->functions.at[frame->function];
	const struct mapping *mapping =
		location->mapping == NO_MAPPING ? NULL : &profile->mappings.at[location->mapping];
	/* Code that has no file goes by its region's name, such as [anon]. */
	const bool is_region =
		mapping && *mapping->path == '[' && strcmp(function->brief, mapping->path) == 0;

	if (location->pc == PC_PROCESS)
		return NULL;
	if (function_naming(function) == NAMING_MARKER)
		return why_marker(function->name);
	if (!function->unnamed && !is_region)
		return NULL;
	if (!location->is_given)
		return mapping ? mapping->gaps.names : UNPLACED;
	if (mapping && location_is_in_kernel(profile, location) &&
	    !profile->recordings.at[mapping->recording].has_names)
		return "The kernel's symbols have no function at this address. If it is in a "
		       "loadable module, record when that is loaded, or for a perf.data give a "
		       "copy "
		       "of /proc/kallsyms from the same boot.";
	return "The profile came with its names, and has none for this code. " CONVERT_AGAIN;
}

static const char *why_no_line(const struct profile *profile, const struct frame *frame)
{
	const struct location *location = &profile->locations.at[frame->location];

	if (location->is_given && !location_is_in_kernel(profile, location))
		return "The profile came with its names, and has no lines for this "
		       "code. " CONVERT_AGAIN;
	if (location->mapping == NO_MAPPING)
		return UNPLACED;
	if (location->is_restored && !location->is_return)
		return "The function had left the stack by a tail call, and it is not known from "
		       "which line.";
	if (frame->file)
		return "The debug data has this function's file, but no line for the instructions "
		       "that were sampled.";
	return profile->mappings.at[location->mapping].gaps.lines;
}

static uint64_t index_of(struct reasons *reasons, const char *text)
{
	const char *kept = pool_intern(&reasons->pool, text);
	union map_value *slot = map_slot(&reasons->numbers, (uintptr_t)kept, 0);

	if (!slot->number) {
		*PUSH(reasons->texts) = kept;
		slot->number = reasons->texts.count;
	}
	return slot->number - 1;
}

void reasons_print_unnamed(FILE *out, struct reasons *reasons, const struct profile *profile,
			   const struct frame *frame)
{
	const char *text = why_unnamed(profile, frame);

	if (text)
		fprintf(out, "\"why_unnamed\":%" PRIu64 ",", index_of(reasons, text));
}

void reasons_print_no_line(FILE *out, struct reasons *reasons, const struct profile *profile,
			   const struct frame *frame)
{
	if (!frame->file || !frame->line)
		fprintf(out, ",%" PRIu64, index_of(reasons, why_no_line(profile, frame)));
}

void reasons_deinit(struct reasons *reasons)
{
	RELEASE(reasons->texts);
	map_deinit(&reasons->numbers);
	pool_deinit(&reasons->pool);
}
