#include "resolve/advice.h"

#include <string.h>

#include "base/text.h"
#include "resolve/accounts.h"
#include "resolve/summary.h"
#include "resolve/unnamed.h"

/* With fewer whole stacks than this share, the causes are listed. */
#define GOOD_PERCENT 98.0
#define NOTABLE_PERCENT 1.0
#define MAX_CAUSES 5

struct cause {
	uint64_t weight;
	const char *text;
};

struct advisor {
	const struct profile *profile;
	const struct binder *binder;
	const struct health *health;
	struct advice_options options;
	struct notices *notices;
	struct pool pool;
	VECTOR(struct cause) causes;
};

static double share(const struct advisor *advisor, uint64_t weight)
{
	return percent((double)weight, (double)advisor->health->total);
}

static bool is_heap(const struct advisor *advisor)
{
	return advisor->profile->kind.is_allocations;
}

static const struct module_health *figures(const struct advisor *advisor,
					   const struct bound_module *bound)
{
	return health_of_module(advisor->health, bound);
}

/* When the profiles are of several builds, the named program may be right for some of them. */
static bool program_fits_some(const struct advisor *advisor)
{
	EACH (bound, advisor->binder->modules)
		if ((*bound)->is_program && !(*bound)->files->program_refusal)
			return true;
	return false;
}

static void advise_on_module(struct advisor *advisor, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;
	const char *program = advisor->binder->search->program, *state;

	if (files->program_refusal && module_file(bound->module) && files->refused != program &&
	    !program_fits_some(advisor))
		notice(advisor->notices,
		       "%s is not the program that ran: %s. %s is used in its place", program,
		       files->program_refusal, module_file(bound->module)->path);
	if (files->verdict.identity <= IDENTITY_UNVERIFIED || !figures(advisor, bound)->involved)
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
	       bound->path, state, share(advisor, figures(advisor, bound)->own),
	       is_heap(advisor) ? "allocations are made" : "samples are",
	       share(advisor, figures(advisor, bound)->involved), summary_next_step(bound));
}

static void list_unverified(struct advisor *advisor)
{
	const char *list = NULL;

	EACH (bound, advisor->binder->modules) {
		const struct module_files *files = (*bound)->files;

		if (files->verdict.identity == IDENTITY_UNVERIFIED &&
		    figures(advisor, *bound)->involved)
			list = pool_format(&advisor->pool, "%s%s%s (%.1f%%)", list ? list : "",
					   list ? ", " : "", files->binary->path,
					   share(advisor, figures(advisor, *bound)->own));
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

static void add_module_causes(struct advisor *advisor, const struct bound_module *bound)
{
	const struct module_files *files = bound->files;
	const char *name = profile_module_name(bound->path);
	const char *help = "its debug file or an unstripped copy";
	const uint64_t *endings = figures(advisor, bound)->endings;
	uint64_t unsure =
		endings[ENDING_NO_RULE] + endings[ENDING_NOT_SAVED] + endings[ENDING_DOUBT];

	if (bound->is_region) {
		add_cause(advisor, unsure + endings[ENDING_NO_CODE],
			  pool_format(&advisor->pool, "in %s, which is code with no file",
				      bound->path));
		return;
	}
	if (module_go_table(bound->module)) {
		add_cause(advisor, unsure,
			  pool_format(
				  &advisor->pool,
				  "in %s, where the caller is in doubt; no file would help its Go "
				  "code, whose switches of stacks cannot all be followed",
				  name));
		return;
	}
	if (!files->binary)
		help = "the binary itself, beside its debug file,";
	else if (files->debug || elf_richness(files->binary) == RICH_IN_DWARF)
		help = "no other file";
	/* ENDING_NO_CODE is left out, as advise_on_module() has reported the missing file. */
	add_cause(advisor, unsure,
		  pool_format(&advisor->pool,
			      "in %s, where the caller is in doubt; %s would help%s", name, help,
			      endings[ENDING_NOT_SAVED] ? ". A caller in a library that had only "
							  "just been loaded is missed too"
							: ""));
}

static int by_weight(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->text, b->text);
}

static void list_causes(struct advisor *advisor)
{
	uint64_t recorded = 0;

	EACH (bound, advisor->binder->modules) {
		add_module_causes(advisor, *bound);
		recorded += figures(advisor, *bound)->endings[ENDING_RECORDED];
	}
	add_cause(advisor, recorded,
		  "where gperftools' own unwinder stopped; record with crossprof's agent to get "
		  "whole stacks");
	add_cause(advisor, advisor->health->no_stack,
		  "at once, as no stack was recorded; record with crossprof's agent to get whole "
		  "stacks");
	add_cause(advisor, advisor->health->given_cut,
		  "where they had stopped when the profile was converted");
	add_cause(advisor, advisor->health->file_cut,
		  "early, as the file has lost its part with the whole stacks");
	add_cause(advisor, advisor->health->other_stack,
		  "at the edge of a coroutine's stack or an alternate signal stack, or where a "
		  "stack is not safe to read further");
	add_cause(advisor, advisor->health->unplaced,
		  "at an address in no known library, such as one that was unloaded at once");
	SORT(advisor->causes, by_weight);
	EACH (cause, advisor->causes)
		if (advisor->options.verbose || (cause - advisor->causes.at < MAX_CAUSES &&
						 share(advisor, cause->weight) >= NOTABLE_PERCENT))
			notice(advisor->notices, "  %.1f%% of stacks stop %s",
			       share(advisor, cause->weight), cause->text);
}

static void advise_on_stacks(struct advisor *advisor)
{
	const struct health *health = advisor->health;
	const struct profile *profile = advisor->profile;
	const struct recording *recording = profile->recordings.at;
	const double whole = profile->whole_percent;

	if (profile->kind.is_time)
		notice(advisor->notices, "%.1f%% of stacks are whole (%llu of %llu samples)", whole,
		       (unsigned long long)((health->whole + profile->period_us / 2) /
					    profile->period_us),
		       (unsigned long long)((health->total + profile->period_us / 2) /
					    profile->period_us));
	else
		notice(advisor->notices, "%.1f%% of stacks are whole, weighed by %s", whole,
		       advisor->options.value_name
			       ? advisor->options.value_name
			       : profile->kind.types[profile->kind.default_type].name);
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
	if (whole < GOOD_PERCENT || advisor->options.verbose)
		list_causes(advisor);
}

static void explain(struct advisor *advisor)
{
	unsigned long long frames[METHODS];

	for (size_t i = 0; i < METHODS; i++)
		frames[i] = advisor->health->callers_by_method[i] / advisor->profile->period_us;
	notice(advisor->notices,
	       "frames by method: %llu .debug_frame or .eh_frame, %llu .ARM.exidx, %llu code "
	       "analysis, %llu stubs and signal frames%s%s",
	       frames[METHOD_CFI], frames[METHOD_EXIDX], frames[METHOD_ANALYSIS],
	       frames[METHOD_KNOWN_CODE],
	       frames[METHOD_FRAME_POINTER] ? pool_format(&advisor->pool, ", %llu frame pointers",
							  frames[METHOD_FRAME_POINTER])
					    : "",
	       frames[METHOD_GO]
		       ? pool_format(&advisor->pool, ", %llu .gopclntab", frames[METHOD_GO])
		       : "");
	EACH (bound, advisor->binder->modules) {
		const struct module *module = (*bound)->module;
		const struct module_files *files = (*bound)->files;

		if (module_file(module) && !(*bound)->is_region)
			notice(advisor->notices, "%s: %s, %s (%s)%s%s", (*bound)->path,
			       module_file(module)->path, identity_name(files->verdict.identity),
			       files->verdict.reason, files->debug ? ", debug file " : "",
			       files->debug ? files->debug->path : "");
	}
}

void advice_give(const struct binder *binder, const struct health *health,
		 struct advice_options options)
{
	struct advisor advisor = { .profile = binder->profile,
				   .binder = binder,
				   .health = health,
				   .options = options,
				   .notices = binder->notices };
	const size_t type = profile_type(advisor.profile, options.value_name);

	if (options.has_stacks)
		accounts_give(advisor.profile, options.compares_dumps, advisor.notices);
	EACH (bound, binder->modules)
		advise_on_module(&advisor, *bound);
	list_unverified(&advisor);
	if (advisor.profile->whole_percent >= 0)
		advise_on_stacks(&advisor);
	if (options.has_stacks && type < MAX_VALUES)
		unnamed_advise(binder, type, options.folds_unnamed);
	if (options.verbose)
		explain(&advisor);
	RELEASE(advisor.causes);
	pool_deinit(&advisor.pool);
}
