#include "resolve/generated.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "profile/perf_map.h"
#include "unwind/frames.h"

/* With less of the profile in unnamed generated code, nothing is said. */
#define NOTABLE_PERCENT 1.0

/* Code with no file is generated, unless it is the kernel's. */
static bool is_generated(const struct profile *profile, const struct location *location)
{
	static const char *const kernels[] = { "[kernel]",  "[vdso]",     "[vectors]",
					       "[sigpage]", "[vsyscall]", "[uprobes]" };

	if (location->is_given || location->mapping == NO_MAPPING ||
	    !profile->mappings.at[location->mapping].is_region)
		return false;
	for (size_t i = 0; i < COUNT_OF(kernels); i++)
		if (strcmp(profile->mappings.at[location->mapping].path, kernels[i]) == 0)
			return false;
	return true;
}

static void list_generators(struct generated *generated)
{
	const struct profile *profile = generated->binder->profile;
	struct map numbers = { 0 }; /* From a recording to its generator's index, plus one. */

	EACH (location, profile->locations) {
		if (!is_generated(profile, location))
			continue;

		const uint32_t recording = profile->mappings.at[location->mapping].recording;
		const uint64_t pid = profile->recordings.at[recording].pid;
		union map_value *number = map_slot(&numbers, recording, 0);

		if (number->number)
			continue;
		*PUSH(generated->generators) = (struct generator){
			.recording = recording,
			.board_path = pid ? pool_format(&generated->binder->search->pool,
							"/tmp/perf-%" PRIu64 ".map", pid)
					  : NULL,
		};
		number->number = generated->generators.count;
	}
	for (uint32_t i = 0; numbers.count && i < profile->locations.count; i++) {
		const struct location *location = &profile->locations.at[i];

		if (location->is_given || location->mapping == NO_MAPPING)
			continue;

		const uint64_t number =
			map_get(&numbers, profile->mappings.at[location->mapping].recording, 0)
				.number;

		if (number)
			*PUSH(generated->generators.at[number - 1].locations) = i;
	}
	map_deinit(&numbers);
}

static uint64_t pc_of(const struct location *location)
{
	return lookup_address(location->pc, location->is_return);
}

/* The caller frees `queries`. */
static struct perf_map_facts ask(const struct generated *generated,
				 const struct generator *generator, struct bytes text,
				 perf_map_queries *queries)
{
	struct profile *profile = generated->binder->profile;
	const struct arch *arch = arch_of(profile->recordings.at[generator->recording].machine);

	EACH (index, generator->locations)
		PUSH(*queries)->pc = pc_of(&profile->locations.at[*index]);
	SORT(*queries, compare_first_u64);
	return perf_map_answer(text, arch->thumb_bit, *queries, &profile->pool);
}

static const struct perf_map_query *answer_for(perf_map_queries queries,
					       const struct location *location)
{
	return &queries.at[RANK(queries, pc_of(location)) - 1];
}

/* A map from an earlier process with the same pid seldom covers any of the code. */
static bool covers_some(const struct profile *profile, const struct generator *generator,
			perf_map_queries queries)
{
	EACH (index, generator->locations)
		if (is_generated(profile, &profile->locations.at[*index]) &&
		    answer_for(queries, &profile->locations.at[*index])->names[0])
			return true;
	return false;
}

bool generated_map_fits(const struct generated *generated, const struct generator *generator,
			struct bytes text)
{
	perf_map_queries queries = { 0 };

	ask(generated, generator, text, &queries);

	const bool fits = covers_some(generated->binder->profile, generator, queries);

	RELEASE(queries);
	return fits;
}

/* V8 also lists its built-in code, which is in a file that may be stripped. */
static bool has_symbol(struct binder *binder, const struct location *location)
{
	return symbols_find(module_symbols(binder_bind(binder, location->mapping)->module->module),
			    lookup_address(location->vaddr, location->is_return));
}

static void keep_names(struct generated *generated, const struct generator *generator,
		       perf_map_queries queries)
{
	struct profile *profile = generated->binder->profile;

	EACH (index, generator->locations) {
		const struct location *location = &profile->locations.at[*index];
		const char *name = perf_map_name(answer_for(queries, location), &profile->pool);

		if (name && (is_generated(profile, location) ||
			     (!profile->mappings.at[location->mapping].is_region &&
			      !has_symbol(generated->binder, location))))
			map_slot(&generated->names, *index, 0)->pointer = (void *)name;
	}
}

static void remark_on(const char *path, struct perf_map_facts facts, bool fits,
		      struct notices *notices)
{
	if (facts.bad_lines)
		notice(notices, "%s: skipped %zu line%s that %s not START SIZE NAME, from line %zu",
		       path, facts.bad_lines, facts.bad_lines == 1 ? "" : "s",
		       facts.bad_lines == 1 ? "is" : "are", facts.first_bad_line);
	if (facts.used_unended_line)
		notice(notices, "%s: its last line has no end, so that name may be cut short",
		       path);
	if (facts.is_too_tangled)
		notice(notices, "%s: not used, as too many of its lines overlap", path);
	else if (!fits)
		notice(notices,
		       "%s: it covers none of the generated code that was sampled. Is it from "
		       "another run?",
		       path);
}

static void read_map(struct generated *generated, struct generator *generator, const char *path,
		     struct notices *notices)
{
	const int fd = file_open_regular(path);
	struct file_contents file = { 0 };
	perf_map_queries queries = { 0 };
	struct error err;

	if (fd < 0) {
		if (errno != ENOENT && errno != ENOTDIR)
			notice(notices, "%s: %s", path, strerror(errno));
		return;
	}
	close(fd);
	if (file_load(path, &file, &err) && text_check_encoding(path, file.bytes, &err)) {
		const struct perf_map_facts facts = ask(generated, generator, file.bytes, &queries);

		if (covers_some(generated->binder->profile, generator, queries)) {
			generator->map = path;
			keep_names(generated, generator, queries);
		}
		remark_on(path, facts, generator->map, notices);
	} else {
		notice(notices, "%s", err.text);
	}
	RELEASE(queries);
	file_unload(&file);
}

/* The places that say most about which run a map is from come first. */
static void find_map(struct generated *generated, struct generator *generator,
		     struct notices *notices)
{
	struct search *search = generated->binder->search;
	const char *name = path_name(generator->board_path);
	const char *profile = generated->binder->profile->recordings.at[generator->recording].path;
	string_list paths = { 0 };

	EACH (file, search->files)
		if (strcmp(path_name(*file), name) == 0)
			*PUSH(paths) = *file;
	*PUSH(paths) =
		pool_format(&search->pool, "%s/%s", path_directory(&search->pool, profile), name);
	EACH (root, search->roots)
		if (!root->for_debug && !root->shallow)
			*PUSH(paths) = root_resolve(root, generator->board_path, &search->pool);
	EACH (path, paths)
		if (!generator->map)
			read_map(generated, generator, *path, notices);
	RELEASE(paths);
}

/* Describes the process's code that has no name, and says what to do. */
static const char *describe_unnamed(const struct generator *generator, struct pool *pool)
{
	if (generator->map)
		return pool_format(pool,
				   "generated code that %s does not list. If that was copied "
				   "before the profile ended, copy it again",
				   generator->map);
	if (generator->board_path)
		return pool_format(
			pool,
			"generated code, which has no names. Have the JIT compiler write "
			"%s, as node --perf-basic-prof does, and copy that beside the "
			"profile",
			generator->board_path);
	return "generated code, which has no names. A perf-PID.map would name it in a profile from "
	       "crossprof's agent, which records the pid";
}

static void explain_gaps(struct profile *profile, const struct generator *generator)
{
	const char *text = pool_format(&profile->pool, "This has no file, so it counts as %s.",
				       describe_unnamed(generator, &profile->pool));

	EACH (index, generator->locations)
		if (is_generated(profile, &profile->locations.at[*index]))
			profile->mappings.at[profile->locations.at[*index].mapping].gaps.names =
				text;
}

static void advise(const struct generated *generated, struct notices *notices)
{
	const struct profile *profile = generated->binder->profile;
	double *unnamed = allocate(profile->recordings.count, sizeof(*unnamed)), total = 0;

	EACH (sample, profile->samples) {
		const double weight = ABS((double)sample->values[profile->kind.default_type]);
		const uint32_t leaf =
			sample->stack == NO_STACK ? 0 : profile->stacks.at[sample->stack].location;
		const struct location *location = &profile->locations.at[leaf];

		total += weight;
		if (sample->stack != NO_STACK && is_generated(profile, location) &&
		    !generated_name(generated, leaf))
			unnamed[profile->mappings.at[location->mapping].recording] += weight;
	}
	EACH (generator, generated->generators) {
		const double share = percent(unnamed[generator->recording], total);

		if (share >= NOTABLE_PERCENT)
			notice(notices, "%.1f%% of the profile is in %s", share,
			       describe_unnamed(generator, &generated->binder->profile->pool));
	}
	free(unnamed);
}

void generated_init(struct generated *generated, struct binder *binder, struct notices *notices)
{
	struct notices unwanted = { 0 };

	*generated = (struct generated){ .binder = binder };
	list_generators(generated);
	EACH (generator, generated->generators) {
		if (generator->board_path)
			find_map(generated, generator, notices ? notices : &unwanted);
		explain_gaps(binder->profile, generator);
	}
	if (notices && generated->generators.count)
		advise(generated, notices);
	notices_drop(&unwanted);
}

void generated_deinit(struct generated *generated)
{
	EACH (generator, generated->generators)
		RELEASE(generator->locations);
	RELEASE(generated->generators);
	map_deinit(&generated->names);
}
