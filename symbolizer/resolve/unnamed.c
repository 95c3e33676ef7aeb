#include "resolve/unnamed.h"

#include <string.h>

#include "base/text.h"
#include "profile/allocators.h"
#include "profile/naming.h"

#define MUCH_PERCENT 10.0
#define NOTABLE_PERCENT 1.0
#define MAX_LISTED 3

enum remedy {
	REMEDY_PROGRAM,
	REMEDY_DEBUG_FILE,
	REMEDY_CONVERT, /* The names came with the profile. */
	REMEDY_NONE,    /* The module has its DWARF already. */
	REMEDIES,
};

static const char *const remedies[REMEDIES] = {
	[REMEDY_PROGRAM] = "give the unstripped build as PROGRAM, or the debug file with "
			   "--debug-dir DIR",
	[REMEDY_DEBUG_FILE] = "unpack the distribution's debug package, or copy the "
			      "unstripped build, and add --debug-dir DIR",
	[REMEDY_CONVERT] = "convert the original profile again, with the binaries and their "
			   "debug files",
	[REMEDY_NONE] = "debug data was found, but it does not name that code",
};

struct culprit {
	const char *name;
	const struct bound_module *bound; /* Null if the names came with the profile. */
	double cost;
};

struct survey {
	const struct binder *binder;
	struct pool pool;
	VECTOR(struct culprit) culprits;
	struct map numbers; /* From a culprit's name and module to its index, plus one. */
	double total, unnamed;
	bool can_fold;
};

/* Returns false if there is no advice to give on this location's module. */
static bool blame(struct survey *survey, const struct location *location, double cost)
{
	const char *name = location_function(survey->binder->profile, location)->name;
	const char *offset = strstr(name, "+0x");
	const struct bound_module *bound =
		location->is_given ? NULL : binder_module_of(survey->binder, location->mapping);

	if (!offset || (!location->is_given && !(bound && module_file(bound->module))))
		return false;
	/* On one board, a build can have several paths, or be seen with and without its build id.
	 */
	if (bound && bound->source != SOURCE_PROCESS && module_file(bound->original->module))
		bound = bound->original;
	name = bound ? pool_intern(&survey->pool, profile_module_name(bound->path))
		     : pool_intern_bytes(&survey->pool, name, (size_t)(offset - name));

	union map_value *slot = map_slot(&survey->numbers, (uintptr_t)name, (uintptr_t)bound);

	if (!slot->number) {
		*PUSH(survey->culprits) = (struct culprit){ name, bound, 0 };
		slot->number = survey->culprits.count;
	}
	survey->culprits.at[slot->number - 1].cost += cost;
	return true;
}

static bool has_named_caller(const struct profile *profile, uint32_t stack)
{
	enum naming_kind kind = NAMING_ADDRESS;

	for (; stack != NO_STACK && kind == NAMING_ADDRESS;
	     stack = profile->stacks.at[stack].caller)
		kind = location_naming(profile, stack_location(profile, stack));
	return kind == NAMING_FUNCTION;
}

static bool is_in_allocator(const struct profile *profile, const struct location *location)
{
	const char *module = location->mapping == NO_MAPPING
				     ? NULL
				     : profile->mappings.at[location->mapping].path;
	const struct frame *outermost =
		&profile->frames.at[location->first_frame + location->frame_count - 1];

	return is_allocator(profile->functions.at[outermost->function].name, module);
}

/* Every wait ends in the C library, whose inner names say little. Its caller's is what matters. */
static uint32_t waiting_stack(const struct profile *profile, const struct sample *sample)
{
	const struct wait_sums *sums = &profile->waits;
	uint32_t stack = sums->sites.at[sums->tallies.at[sample->tally - 1].site].user_stack;

	if (stack == NO_STACK)
		return sample->stack;
	while (profile->stacks.at[stack].caller != NO_STACK &&
	       location_is_in_libc(profile, stack_location(profile, stack)))
		stack = profile->stacks.at[stack].caller;
	return stack;
}

/* Reports hide an allocator's frames, so its caller has the cost. */
static uint32_t charged_stack(const struct profile *profile, const bool *is_hidden, uint32_t stack)
{
	while (profile->stacks.at[stack].caller != NO_STACK &&
	       is_hidden[profile->stacks.at[stack].location])
		stack = profile->stacks.at[stack].caller;
	return stack;
}

static void add_up(struct survey *survey, size_t type)
{
	const struct profile *profile = survey->binder->profile;
	bool *is_hidden = allocate(profile->locations.count, sizeof(*is_hidden));

	for (size_t i = 0; profile->kind.is_allocations && i < profile->locations.count; i++)
		is_hidden[i] = is_in_allocator(profile, &profile->locations.at[i]);
	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];
		const uint32_t stack = sample->tally
					       ? waiting_stack(profile, sample)
					       : charged_stack(profile, is_hidden, sample->stack);
		const struct location *leaf = stack_location(profile, stack);
		const double cost = (double)sample->values[type];

		if (recording->is_base || recording->is_superseded || cost <= 0)
			continue;
		survey->total += cost;
		if (location_naming(profile, leaf) != NAMING_ADDRESS || !blame(survey, leaf, cost))
			continue;
		survey->unnamed += cost;
		survey->can_fold = survey->can_fold || has_named_caller(profile, stack);
	}
	free(is_hidden);
}

/* In a backtrace a caller matters as much as a leaf, so each distinct frame counts once. */
static void add_up_frames(struct survey *survey)
{
	const struct profile *profile = survey->binder->profile;

	EACH (location, profile->locations) {
		const enum naming_kind kind = location_naming(profile, location);

		survey->total += kind != NAMING_MARKER && location->pc != PC_PROCESS;
		survey->unnamed += kind == NAMING_ADDRESS && blame(survey, location, 1);
	}
}

static int by_cost(const void *left, const void *right)
{
	const struct culprit *a = left, *b = right;

	return a->cost != b->cost ? COMPARE(b->cost, a->cost) : strcmp(a->name, b->name);
}

/* Keeps the costliest modules. Returns how many others there were. */
static size_t keep_notable(struct survey *survey)
{
	const size_t all = survey->culprits.count;
	size_t kept = 1;

	SORT(survey->culprits, by_cost);
	while (kept < MIN(all, MAX_LISTED) &&
	       percent(survey->culprits.at[kept].cost, survey->total) >= NOTABLE_PERCENT)
		kept++;
	survey->culprits.count = kept;
	return all - kept;
}

static enum remedy remedy_without_debug_data(const struct bound_module *bound)
{
	return bound->is_program ? REMEDY_PROGRAM : REMEDY_DEBUG_FILE;
}

const char *unnamed_remedy(const struct bound_module *bound)
{
	return remedies[remedy_without_debug_data(bound)];
}

static enum remedy remedy_for(const struct culprit *culprit)
{
	if (!culprit->bound)
		return REMEDY_CONVERT;
	if (culprit->bound->files->debug ||
	    elf_richness(culprit->bound->files->binary) == RICH_IN_DWARF)
		return REMEDY_NONE;
	return remedy_without_debug_data(culprit->bound);
}

/* Lists the modules that have this remedy, and returns whether there are any. */
static bool print_modules(FILE *out, struct survey *survey, enum remedy remedy, bool *has_build_id)
{
	bool any = false;

	EACH (culprit, survey->culprits) {
		if (remedy_for(culprit) != remedy)
			continue;
		fprintf(out, "%s%s", any ? " and " : " For ", culprit->name);
		any = true;
		if (remedy > REMEDY_DEBUG_FILE || !culprit->bound->files->binary->build_id.size)
			continue;
		fprintf(out, " (build id %s)",
			hex_of(&survey->pool, culprit->bound->files->binary->build_id));
		*has_build_id = true;
	}
	return any;
}

static void print_remedies(FILE *out, struct survey *survey)
{
	bool has_build_id = false;

	for (int remedy = 0; remedy < REMEDIES; remedy++)
		if (print_modules(out, survey, (enum remedy)remedy, &has_build_id))
			fprintf(out, ", %s.", remedies[remedy]);
	/* A server knows a file only by its build id. */
	if (has_build_id && !survey->binder->search->debuginfod)
		fputs(" If a server in DEBUGINFOD_URLS has the debug files, add --debuginfod.",
		      out);
}

static void print_advice(FILE *out, struct survey *survey, size_t type, bool is_folded)
{
	const struct profile_kind *kind = &survey->binder->profile->kind;
	const size_t others = keep_notable(survey);
	const bool is_of_waits = kind_counts_waits(kind, type);
	const char *things = kind->is_backtrace              ? "frames"
			     : kind->is_time && !is_of_waits ? "samples"
							     : NULL;

	fprintf(out,
		"%.1f%% of %s %s in unnamed functions:", percent(survey->unnamed, survey->total),
		things             ? things
		: is_of_waits      ? "the waiting"
		: kind->is_counter ? "the count"
				   : kind->types[type].name,
		things ? "are" : "is");
	EACH (culprit, survey->culprits)
		fprintf(out, "%s %s (%.1f%%)", culprit == survey->culprits.at ? "" : ",",
			culprit->name, percent(culprit->cost, survey->total));
	if (others)
		fprintf(out, " and %zu more module%s", others, others > 1 ? "s" : "");
	fputc('.', out);
	print_remedies(out, survey);
	if (survey->can_fold && !is_folded)
		fputs(" --fold-unnamed charges unnamed functions to their named callers.", out);
}

void unnamed_advise(const struct binder *binder, size_t type, bool is_folded)
{
	struct survey survey = { .binder = binder };

	if (binder->profile->kind.is_backtrace)
		add_up_frames(&survey);
	else
		add_up(&survey, type);
	if (percent(survey.unnamed, survey.total) >= MUCH_PERCENT) {
		struct memory_stream line;

		print_advice(memory_stream_open(&line), &survey, type, is_folded);

		/* Like every other notice, it has no full stop at its end. */
		const int length = (int)memory_stream_end(&line).size - 1;

		notice(binder->notices, "%.*s", length, line.text);
		free(line.text);
	}
	RELEASE(survey.culprits);
	map_deinit(&survey.numbers);
	pool_deinit(&survey.pool);
}
