#include "resolve/file_advice.h"

#include <string.h>

#include "base/text.h"
#include "resolve/summary.h"

#define MAX_LINES 2 /* For one kind of problem. More files than this share a line. */
#define MAX_LISTED 5

/* Files with one problem have one remedy. */
enum problem {
	PROBLEM_ACCEPTED,
	PROBLEM_REFUSED,
	PROBLEM_MISSING,
	PROBLEM_IN_CONTAINER, /* Refused or missing. */
	PROBLEM_UNVERIFIED,
	PROBLEMS,
};

struct file {
	const struct bound_module *bound;
	const struct module_health *figures;
};

typedef VECTOR(struct file) file_list;

struct advisor {
	const struct binder *binder;
	const struct health *health;
	size_t most_listed;
	struct pool pool;
};

static double share(const struct advisor *advisor, uint64_t weight)
{
	return percent((double)weight, (double)advisor->health->total);
}

static const char *cost_noun(const struct advisor *advisor)
{
	const struct profile_kind *kind = &advisor->binder->profile->kind;

	return advisor->health->is_of_waits ? "the waiting is"
	       : kind->is_allocations       ? "allocations are made"
	       : kind->is_backtrace         ? "stacks end"
	       : kind->is_counter           ? "the count is"
					    : "samples are";
}

/* When the profiles are of several builds, the named program may be right for some of them. */
static bool program_fits_some(const struct binder *binder)
{
	EACH (bound, binder->modules)
		if ((*bound)->evidence.is_program && !(*bound)->files->program_refusal)
			return true;
	return false;
}

bool file_advice_replaces_program(const struct binder *binder, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;

	return files->program_refusal && module_file(bound->module) &&
	       files->refused != binder->search->program && !program_fits_some(binder);
}

static void advise_on_refused_program(const struct binder *binder, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;
	const char *program = binder->search->program;

	if (file_advice_replaces_program(binder, bound))
		notice(binder->notices,
		       "%s is not the program that ran: %s. %s is used in its place", program,
		       files->program_refusal, module_file(bound->module)->path);
}

static bool is_file(const struct elf_file *file, const char *path)
{
	return file && strcmp(file->path, path) == 0;
}

static void advise_on_unused_program(const struct binder *binder)
{
	const char *program = binder->search->program;

	if (!program || !binder->modules.count)
		return;
	EACH (bound, binder->modules)
		if ((*bound)->evidence.is_program || is_file((*bound)->files->binary, program) ||
		    is_file((*bound)->files->debug, program))
			return;
	notice(binder->notices,
	       "%s is not used, as no %s is in that build. --processes and --modules list what ran",
	       program, binder->profile->kind.is_backtrace ? "frame" : "sample");
}

static void advise_on_file(struct advisor *advisor, struct file file)
{
	const struct module_files *files = file.bound->files;
	const char *state;

	if (files->binary)
		state = pool_format(&advisor->pool,
				    "names may be wrong: %s was accepted despite a mismatch (%s)",
				    files->binary->path, files->verdict.reason);
	else if (files->refused)
		state = pool_format(&advisor->pool, "no names: %s was refused as a mismatch (%s)",
				    files->refused, files->verdict.reason);
	else
		state = "not found";
	notice(advisor->binder->notices,
	       "%s: %s; %.1f%% of %s in it, and %.1f%% of stacks reach it. %s", file.bound->path,
	       state, share(advisor, file.figures->own), cost_noun(advisor),
	       share(advisor, file.figures->involved), summary_next_step(file.bound));
}

/* Such as "A (12.0%), B (3.1%) and 40 more". */
static const char *list_text(struct advisor *advisor, file_list files, bool by_host_path)
{
	const size_t listed = MIN(files.count, advisor->most_listed);
	/* Every frame of a backtrace is read, so a file matters wherever it is on the stack. */
	const bool by_reach = by_host_path && advisor->binder->profile->kind.is_backtrace;
	const char *text = "";

	for (size_t i = 0; i < listed; i++) {
		const struct bound_module *bound = files.at[i].bound;

		text = pool_format(&advisor->pool, "%s%s%s (%.1f%%)", text, i ? ", " : "",
				   by_host_path ? bound->files->binary->path : bound->path,
				   share(advisor, by_reach ? files.at[i].figures->involved
							   : files.at[i].figures->own));
	}
	return listed == files.count
		       ? text
		       : pool_format(&advisor->pool, "%s and %zu more, which --verbose lists", text,
				     files.count - listed);
}

static void advise_on_many(struct advisor *advisor, file_list files, enum problem problem)
{
	static const char *const texts[][2] = {
		[PROBLEM_ACCEPTED] = { "were accepted despite a mismatch, so names may be wrong",
				       "Give the builds that ran, and drop --accept-mismatch" },
		[PROBLEM_REFUSED] = { "have no names, as the copies that were found are of other "
				      "builds",
				      "Give the board's own copies with --sysroot DIR" },
		[PROBLEM_MISSING] = { "were not found", "Give the board's own copies with "
							"--sysroot DIR or --lib-prefix DIR" },
		[PROBLEM_IN_CONTAINER] = { "of processes with their own mount namespace were not "
					   "found",
					   "If that is a container, give its image as a further "
					   "--sysroot" },
	};
	uint64_t own = 0;

	EACH (file, files)
		own += file->figures->own;
	notice(advisor->binder->notices, "%zu files %s; %.1f%% of %s in them: %s. %s", files.count,
	       texts[problem][0], share(advisor, own), cost_noun(advisor),
	       list_text(advisor, files, false), texts[problem][1]);
}

static void advise_on_unverified(struct advisor *advisor, file_list files)
{
	const enum module_source source = files.at->bound->source;

	notice(advisor->binder->notices,
	       "unverified: %s. These fit the %s, but it has no build ids to prove them. Make "
	       "sure that they are the board's own%s",
	       list_text(advisor, files, true), source == SOURCE_CORE ? "core" : "profile",
	       source == SOURCE_RECORDER || source == SOURCE_CORE
		       ? ""
		       : ", or record with crossprof's agent");
}

static enum problem problem_of(const struct bound_module *bound)
{
	const struct module_files *files = bound->files;

	if (files->verdict.identity == IDENTITY_UNVERIFIED)
		return PROBLEM_UNVERIFIED;
	if (files->binary)
		return PROBLEM_ACCEPTED;
	if (bound->is_in_container)
		return PROBLEM_IN_CONTAINER;
	/* A file for another processor, such as this machine's own, is as good as none. */
	return files->verdict.identity == IDENTITY_MISMATCHED ? PROBLEM_REFUSED : PROBLEM_MISSING;
}

static int by_cost(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	if (a->figures->own != b->figures->own)
		return COMPARE(b->figures->own, a->figures->own);
	return a->figures->involved != b->figures->involved
		       ? COMPARE(b->figures->involved, a->figures->involved)
		       : COMPARE(a->bound->index, b->bound->index);
}

static void advise_on_problem(struct advisor *advisor, file_list files, enum problem problem)
{
	if (problem == PROBLEM_UNVERIFIED)
		advise_on_unverified(advisor, files);
	else if (files.count > MAX_LINES && advisor->most_listed != SIZE_MAX)
		advise_on_many(advisor, files, problem);
	else
		EACH (file, files)
			advise_on_file(advisor, *file);
}

void file_advice_give(const struct binder *binder, const struct health *health,
		      const struct health *told, bool verbose)
{
	const bool is_outside = binder->profile->captures.count;
	struct advisor advisor = { .binder = binder,
				   .health = health,
				   .most_listed = is_outside && !verbose ? MAX_LISTED : SIZE_MAX };
	file_list lists[PROBLEMS] = { 0 };

	if (is_outside)
		advise_on_unused_program(binder);
	EACH (bound, binder->modules) {
		const struct file file = { *bound, health_of_module(health, *bound) };

		advise_on_refused_program(binder, *bound);
		if ((*bound)->files->verdict.identity == IDENTITY_VERIFIED ||
		    !file.figures->involved || (told && health_of_module(told, *bound)->involved))
			continue;
		if (is_outside || problem_of(*bound) == PROBLEM_UNVERIFIED)
			*PUSH(lists[problem_of(*bound)]) = file;
		else
			advise_on_file(&advisor, file);
	}
	for (int problem = 0; problem < PROBLEMS; problem++) {
		if (is_outside)
			SORT(lists[problem], by_cost);
		if (lists[problem].count)
			advise_on_problem(&advisor, lists[problem], (enum problem)problem);
		RELEASE(lists[problem]);
	}
	pool_deinit(&advisor.pool);
}
