#include "resolve/advice.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "resolve/accounts.h"

/* With fewer whole stacks than this share, the causes are listed. */
#define GOOD_PERCENT 98.0
#define NOTABLE_PERCENT 1.0
#define MAX_CAUSES 5

struct cause {
	uint64_t weight;
	const char *text;
};

struct advisor {
	struct resolver *resolver;
	struct notices *notices;
	struct pool pool;
	VECTOR(struct cause) causes;
};

static double share(const struct advisor *advisor, uint64_t weight)
{
	return percent((double)weight, (double)advisor->resolver->health.total);
}

static bool is_heap(const struct advisor *advisor)
{
	return advisor->resolver->profile->kind == KIND_HEAP;
}

const char *advice_next_step(const struct binding *binding)
{
	const struct located *files = &binding->code.module->files;

	if (files->verdict.identity == IDENTITY_VERIFIED)
		return NULL;
	if (files->verdict.identity == IDENTITY_UNVERIFIED)
		return "Make sure that it is the board's own, or record with crossprof's agent, "
		       "which proves it";
	if (files->binary)
		return "Give the build that ran, and drop --accept-mismatch";
	if (binding->is_program)
		return "Give the build that ran as PROGRAM, before the profile";
	return "Give the board's own copy with --sysroot DIR or --lib-prefix DIR";
}

/* With profiles of several builds, the program is right for only some. */
static bool program_fits_some(const struct advisor *advisor)
{
	EACH (binding, advisor->resolver->bindings)
		if ((*binding)->is_program && !(*binding)->code.module->files.program_refusal)
			return true;
	return false;
}

static void advise_on_module(struct advisor *advisor, const struct binding *binding)
{
	const struct located *files = &binding->code.module->files;
	const char *program = advisor->resolver->search->program, *state;

	if (files->program_refusal && module_file(binding->code.module) &&
	    files->refused != program && !program_fits_some(advisor))
		notice(advisor->notices,
		       "%s is not the program that ran: %s. %s is used in its place", program,
		       files->program_refusal, module_file(binding->code.module)->path);
	if (files->verdict.identity <= IDENTITY_UNVERIFIED || !binding->involved)
		return;
	if (files->binary)
		state = pool_format(&advisor->pool,
				    "names may be wrong: %s was accepted despite a mismatch (%s)",
				    files->binary->path, files->verdict.reason);
	else if (files->refused)
		state = pool_format(&advisor->pool, "no names: %s was refused as a mismatch (%s)",
				    files->refused, files->verdict.reason);
	else
		state = "not found";
	notice(advisor->notices, "%s: %s; %.1f%% of %s in it, and %.1f%% of stacks reach it. %s",
	       binding->path, state, share(advisor, binding->own),
	       is_heap(advisor) ? "allocations are made" : "samples are",
	       share(advisor, binding->involved), advice_next_step(binding));
}

static void list_unverified(struct advisor *advisor)
{
	const char *list = NULL;

	EACH (binding, advisor->resolver->bindings) {
		const struct located *files = &(*binding)->code.module->files;

		if (files->verdict.identity == IDENTITY_UNVERIFIED && (*binding)->involved)
			list = pool_format(&advisor->pool, "%s%s%s (%.1f%%)", list ? list : "",
					   list ? ", " : "", files->binary->path,
					   share(advisor, (*binding)->own));
	}
	if (list)
		notice(advisor->notices,
		       "unverified: %s. These fit the profile, but it has no build ids to prove "
		       "them. Make sure that they are the board's own, or record with crossprof's "
		       "agent",
		       list);
}

static void add_cause(struct advisor *advisor, uint64_t weight, const char *text)
{
	if (weight)
		*PUSH(advisor->causes) = (struct cause){ weight, text };
}

static void add_module_causes(struct advisor *advisor, const struct binding *binding)
{
	const struct located *files = &binding->code.module->files;
	const char *name = profile_module_name(binding->path);
	const char *help = "its debug file or an unstripped copy";
	const uint64_t *endings = binding->endings;
	uint64_t unsure =
		endings[ENDING_NO_RULE] + endings[ENDING_NOT_SAVED] + endings[ENDING_DOUBT];

	if (binding->is_region) {
		add_cause(advisor, unsure + endings[ENDING_NO_CODE],
			  pool_format(&advisor->pool, "in %s, which is code with no file",
				      binding->path));
		return;
	}
	if (!files->binary)
		help = "the binary itself, beside its debug file,";
	else if (files->debug || elf_section(files->binary, ".debug_frame"))
		help = "no other file";
	/* A missing file has had its own line. */
	add_cause(advisor, unsure,
		  pool_format(&advisor->pool, "in %s, where the caller is in doubt; %s would help",
			      name, help));
}

static int by_weight(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->text, b->text);
}

static void list_causes(struct advisor *advisor, bool verbose)
{
	const struct resolver *resolver = advisor->resolver;
	uint64_t recorded = 0;

	EACH (binding, resolver->bindings) {
		add_module_causes(advisor, *binding);
		recorded += (*binding)->endings[ENDING_RECORDED];
	}
	add_cause(advisor, recorded,
		  "where gperftools' own unwinder stopped; record with crossprof's agent to get "
		  "whole stacks");
	add_cause(advisor, resolver->health.no_stack,
		  "at once, as no stack was recorded; record with crossprof's agent to get whole "
		  "stacks");
	add_cause(advisor, resolver->health.given_cut,
		  "where they had stopped when the profile was converted");
	add_cause(advisor, resolver->health.file_cut,
		  "early, as the file has lost its part with the whole stacks");
	add_cause(advisor, resolver->health.other_stack,
		  "at the edge of a coroutine's stack or an alternate signal stack");
	add_cause(advisor, resolver->health.unplaced,
		  "at an address in no known library, such as one that was unloaded at once");
	SORT(advisor->causes, by_weight);
	EACH (cause, advisor->causes)
		if (verbose || (cause - advisor->causes.at < MAX_CAUSES &&
				share(advisor, cause->weight) >= NOTABLE_PERCENT))
			notice(advisor->notices, "  %.1f%% of stacks stop %s",
			       share(advisor, cause->weight), cause->text);
}

static void advise_on_stacks(struct advisor *advisor, bool verbose)
{
	const struct health *health = &advisor->resolver->health;
	struct profile *profile = advisor->resolver->profile;
	const struct recording *recording = profile->recordings.at;
	bool all_named = true;
	/* Rounded down, so that 100.0% means all. */
	double whole =
		(double)(uint64_t)(1000 * (double)health->whole / (double)health->total) / 10;

	EACH (each, profile->recordings)
		all_named &= each->is_named;
	/* Another tool's file does not mark the stacks that it could not finish. */
	if (all_named && health->whole == health->total)
		return;
	profile->whole_percent = whole;
	if (profile->kind == KIND_CPU)
		notice(advisor->notices, "%.1f%% of stacks are whole (%llu of %llu samples)", whole,
		       (unsigned long long)((health->whole + profile->period_us / 2) /
					    profile->period_us),
		       (unsigned long long)((health->total + profile->period_us / 2) /
					    profile->period_us));
	else
		notice(advisor->notices, "%.1f%% of stacks are whole, weighed by %s", whole,
		       advisor->resolver->value_name ? advisor->resolver->value_name
						     : profile->types[profile->default_type].name);
	if (health->cut_bytes)
		notice(advisor->notices,
		       "  %.1f%% of stacks were cut at the limit of %llu bytes scanned; raise "
		       "CPUPROFILE_STACK_BYTES on the board",
		       share(advisor, health->cut_bytes),
		       (unsigned long long)recording->stack_bytes);
	if (health->cut_words)
		notice(advisor->notices,
		       "  %.1f%% of stacks were cut at the depth limit of %llu words; raise "
		       "%s_STACK_WORDS on the board",
		       share(advisor, health->cut_words),
		       (unsigned long long)recording->stack_words,
		       is_heap(advisor) ? "HEAP_PROFILE" : "CPUPROFILE");
	if (whole < GOOD_PERCENT || verbose)
		list_causes(advisor, verbose);
}

static void explain(struct advisor *advisor)
{
	const struct resolver *resolver = advisor->resolver;
	unsigned long long frames[METHODS];

	for (size_t i = 0; i < METHODS; i++)
		frames[i] = resolver->health.frames[i] / resolver->profile->period_us;
	notice(advisor->notices,
	       "frames by method: %llu .debug_frame or .eh_frame, %llu .ARM.exidx, %llu code "
	       "analysis, %llu stubs and signal frames%s",
	       frames[METHOD_CFI], frames[METHOD_EXIDX], frames[METHOD_ANALYSIS],
	       frames[METHOD_KNOWN_CODE],
	       frames[METHOD_FRAME_POINTER]
		       ? pool_format(&resolver->profile->pool, ", %llu frame pointers",
				     frames[METHOD_FRAME_POINTER])
		       : "");
	EACH (binding, resolver->bindings) {
		const struct module *module = (*binding)->code.module;
		const struct located *files = &module->files;

		if (module_file(module) && !(*binding)->is_region)
			notice(advisor->notices, "%s: %s, %s (%s)%s%s", (*binding)->path,
			       module_file(module)->path, identity_name(files->verdict.identity),
			       files->verdict.reason, files->debug ? ", debug file " : "",
			       files->debug ? files->debug->path : "");
	}
}

static const char *keep(struct profile *profile, const char *text)
{
	return text ? pool_intern(&profile->pool, text) : NULL;
}

static int64_t modified(const struct elf_file *file)
{
	struct stat status;

	return file && stat(file->path, &status) == 0 ? status.st_mtime : 0;
}

/* For the reports, which do not see the resolver. */
static void note_modules(struct resolver *resolver)
{
	struct profile *profile = resolver->profile;
	struct map numbers = { 0 };

	EACH (binding, resolver->bindings) {
		const struct located *files = &(*binding)->code.module->files;
		bool region = (*binding)->is_region;

		*PUSH(profile->modules) = (struct module_status){
			.path = (*binding)->path,
			.state = region ? "no file" : identity_name(files->verdict.identity),
			.reason =
				keep(profile,
				     region || !files->verdict.reason ? "" : files->verdict.reason),
			.file = keep(profile,
				     files->binary && !region ? files->binary->path : NULL),
			.debug_file = keep(profile, files->debug ? files->debug->path : NULL),
			.build_id = files->binary && files->verdict.identity == IDENTITY_VERIFIED
					    ? hex_of(&profile->pool, files->binary->build_id)
					    : NULL,
			.next_step = region ? NULL : advice_next_step(*binding),
			.modified = MAX(modified(files->binary), modified(files->debug)),
		};
		map_slot(&numbers, (uintptr_t)*binding, 0)->number = profile->modules.count;
	}
	EACH (bound, resolver->bound)
		if (*bound)
			profile->mappings.at[(*bound)->region.id].module =
				(uint32_t)map_get(&numbers, (uintptr_t)(*bound)->binding, 0).number;
	map_deinit(&numbers);
}

void advice_give(struct resolver *resolver, bool verbose)
{
	struct advisor advisor = { .resolver = resolver, .notices = resolver->notices };

	resolver->profile->whole_percent = -1;
	note_modules(resolver);
	if (!resolver->has_no_stacks)
		accounts_give(resolver->profile, resolver->compares_dumps, resolver->notices);
	EACH (binding, resolver->bindings)
		advise_on_module(&advisor, *binding);
	list_unverified(&advisor);
	if (resolver->health.total && !resolver->has_no_stacks)
		advise_on_stacks(&advisor, verbose);
	if (verbose)
		explain(&advisor);
	EACH (line, resolver->notices->lines)
		*PUSH(resolver->profile->remarks) = keep(resolver->profile, *line);
	RELEASE(advisor.causes);
	pool_deinit(&advisor.pool);
}
