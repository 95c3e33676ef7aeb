#include "resolve/advice.h"

#include <string.h>

#include "base/text.h"
#include "resolve/accounts.h"
#include "resolve/file_advice.h"
#include "resolve/outside_accounts.h"
#include "resolve/unnamed.h"
#include "resolve/wait_accounts.h"

/* With fewer whole stacks than this share, the causes are listed. */
#define GOOD_PERCENT 98.0
#define NOTABLE_PERCENT 1.0
#define MAX_CAUSES 5
/* A sample of perf events has less than 64 KiB, for all of its parts. */
#define LARGEST_COPY 64000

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
	uint64_t foreign; /* The weight of the stacks of a machine that has no unwinder. */
	uint16_t foreign_machine;
};

static double share(const struct advisor *advisor, uint64_t weight)
{
	return percent((double)weight, (double)health_user_total(advisor->health));
}

static bool is_heap(const struct advisor *advisor)
{
	return advisor->profile->kind.is_allocations;
}

static bool has_perf_data(const struct profile *profile)
{
	EACH (capture, profile->captures)
		if (capture->is_perf_data)
			return true;
	return false;
}

static const struct module_health *figures(const struct advisor *advisor,
					   const struct bound_module *bound)
{
	return health_of_module(advisor->health, bound);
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
	if (bound->source != SOURCE_PROCESS && bound->evidence.machine &&
	    !arch_of(bound->evidence.machine)->at_calls->ask) {
		advisor->foreign += unsure + endings[ENDING_NO_CODE];
		advisor->foreign_machine = unsure + endings[ENDING_NO_CODE]
						   ? bound->evidence.machine
						   : advisor->foreign_machine;
		return;
	}
	/* Stack copies are unwound by the file's own rules, which another build's stacks fail. */
	if (files->verdict.identity == IDENTITY_UNVERIFIED && has_perf_data(advisor->profile) &&
	    2 * unsure > figures(advisor, bound)->involved) {
		add_cause(
			advisor, unsure,
			pool_format(&advisor->pool,
				    "in %s, which has no build id to prove it. It may be another "
				    "build than the one that ran, and then its names are wrong too",
				    name));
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
	else if (files->verdict.identity == IDENTITY_MISMATCHED)
		help = "the build that ran";
	else if (files->debug || elf_richness(files->binary) == RICH_IN_DWARF)
		help = "no other file";
	/* ENDING_NO_CODE is left out, as file_advice_give() has reported the missing file. */
	add_cause(advisor, unsure,
		  pool_format(&advisor->pool,
			      "in %s, where the caller is in doubt; %s would help%s", name, help,
			      endings[ENDING_NOT_SAVED] && bound->source == SOURCE_PROCESS
				      ? ". A caller in a library that had only "
					"just been loaded is missed too"
				      : ""));
}

static int by_weight(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->text, b->text);
}

/* Of other tools' dumps, these are the ones that jemalloc or Go may have written. */
static bool has_sampled_heap(const struct profile *profile)
{
	EACH (recording, profile->recordings)
		if (recording->heap.sample_interval)
			return true;
	return false;
}

static void list_causes(struct advisor *advisor)
{
	uint64_t recorded = 0;

	EACH (bound, advisor->binder->modules) {
		add_module_causes(advisor, *bound);
		recorded += figures(advisor, *bound)->endings[ENDING_RECORDED];
	}
	add_cause(advisor, recorded,
		  has_perf_data(advisor->profile)
			  ? "where perf's chain of frame pointers ends; record with --call-graph "
			    "dwarf,32768, or with crossprof-agent"
		  : has_sampled_heap(advisor->profile)
			  ? "where the allocator's own unwinder stopped; record with crossprof's "
			    "agent to get whole stacks"
			  : "where gperftools' own unwinder stopped; record with crossprof's agent "
			    "to get whole stacks");
	add_cause(advisor, advisor->health->no_stack,
		  has_perf_data(advisor->profile)
			  ? "at once, as no stack was recorded; record with --call-graph "
			    "dwarf,32768, or with crossprof-agent"
		  : advisor->profile->captures.count ? "at once, as the kernel gave no user stack"
						     : "at once, as no stack was recorded; record "
						       "with crossprof's agent to get whole "
						       "stacks");
	add_cause(advisor, advisor->foreign,
		  pool_format(&advisor->pool,
			      "at once, in code for %s, which crossprof cannot unwind",
			      arch_of(advisor->foreign_machine)->name));
	add_cause(advisor, advisor->health->given_cut,
		  "where they had stopped when the profile was converted");
	add_cause(advisor, advisor->health->file_cut,
		  "early, as the file has lost its part with the whole stacks");
	add_cause(advisor, advisor->health->other_stack,
		  "at the edge of a coroutine's stack or an alternate signal stack, or where a "
		  "stack is not safe to read further");
	add_cause(advisor, advisor->health->copy_short,
		  "where the kernel's copy of the stack met a page that it could not read, as "
		  "happens where a stack grows, just after a fork, and during an exit");
	add_cause(advisor, advisor->health->unplaced,
		  "at an address in no known library, such as one that was unloaded at once");
	SORT(advisor->causes, by_weight);
	EACH (cause, advisor->causes)
		if (advisor->options.verbose || (cause - advisor->causes.at < MAX_CAUSES &&
						 share(advisor, cause->weight) >= NOTABLE_PERCENT))
			notice(advisor->notices, "  %.1f%% of stacks stop %s",
			       share(advisor, cause->weight), cause->text);
}

static const char *copy_remedy(const struct advisor *advisor)
{
	if (has_perf_data(advisor->profile) && advisor->health->copy_size < LARGEST_COPY)
		return "record with --call-graph dwarf,65528";
	if (advisor->profile->kind.has_waits)
		return "the kernel copies at most 64 KiB, so a larger stack is whole only in a "
		       "wait that lasts until the recorder can read the rest";
	return "the kernel copies at most 64 KiB, but a program that crossprof-agent starts "
	       "without --outside has no such limit";
}

static void advise_on_limits(struct advisor *advisor)
{
	const struct health *health = advisor->health;
	/* The variables are read only by an agent inside the program. */
	const bool is_inside = !advisor->profile->captures.count;

	if (health->cut_bytes)
		notice(advisor->notices,
		       "  %.1f%% of stacks were cut at the limit of %llu bytes scanned%s",
		       share(advisor, health->cut_bytes), (unsigned long long)health->byte_limit,
		       is_inside ? "; raise CPUPROFILE_STACK_BYTES on the board" : "");
	if (health->cut_words)
		notice(advisor->notices,
		       "  %.1f%% of stacks were cut at the depth limit of %llu words%s",
		       share(advisor, health->cut_words), (unsigned long long)health->word_limit,
		       !is_inside         ? ""
		       : is_heap(advisor) ? "; raise HEAP_PROFILE_STACK_WORDS on the board"
					  : "; raise CPUPROFILE_STACK_WORDS on the board");
	if (health->copy_full)
		notice(advisor->notices,
		       "  %.1f%% of stacks were cut at the end of a copy of %llu bytes; %s",
		       share(advisor, health->copy_full), (unsigned long long)health->copy_size,
		       copy_remedy(advisor));
}

static unsigned long long samples_in(const struct profile *profile, uint64_t microseconds)
{
	return (microseconds + profile->period_us / 2) / profile->period_us;
}

static void advise_on_stacks(struct advisor *advisor)
{
	const struct health *health = advisor->health;
	const struct profile *profile = advisor->profile;
	const char *stacks = health->kernel_only ? "user stacks" : "stacks";
	const double whole = profile->whole_percent;

	/* Each of these stacks has its own reason, and no setting would have changed it. */
	if (profile->kind.is_backtrace) {
		notice(advisor->notices, "%.1f%% of %s are whole (%llu of %llu)%s", whole, stacks,
		       (unsigned long long)health->whole,
		       (unsigned long long)health_user_total(health),
		       whole < 100 && !advisor->options.shows_endings
			       ? "; --backtrace says why the others stop"
			       : "");
		return;
	}
	if (health->is_of_waits)
		notice(advisor->notices, "%.1f%% of %s are whole, weighed by the time waited",
		       whole, stacks);
	else if (profile->kind.is_time)
		notice(advisor->notices, "%.1f%% of %s are whole (%llu of %llu sample%s)", whole,
		       stacks, samples_in(profile, health->whole),
		       samples_in(profile, health_user_total(health)),
		       plural_s(samples_in(profile, health_user_total(health))));
	else
		notice(advisor->notices, "%.1f%% of %s are whole, weighed by %s", whole, stacks,
		       advisor->options.value_name
			       ? advisor->options.value_name
			       : profile->kind.types[profile->kind.default_type].name);
	advise_on_limits(advisor);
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

	if (options.has_stacks && !health->is_of_waits)
		accounts_give(advisor.profile, options.compares_dumps, advisor.notices);
	if (health->is_of_waits || options.added_waits)
		wait_accounts_give(advisor.profile, options.is_excerpt, advisor.notices);
	if (health->is_of_waits)
		outside_accounts_give_naming(advisor.profile, advisor.notices);
	else
		outside_accounts_give(advisor.profile, options.is_excerpt, advisor.notices);
	file_advice_give(binder, health, NULL, options.verbose);
	if (options.added_waits)
		file_advice_give(binder, options.added_waits, health, options.verbose);
	if (advisor.profile->whole_percent >= 0)
		advise_on_stacks(&advisor);
	if (options.has_stacks && type < MAX_VALUES)
		unnamed_advise(binder, type, options.folds_unnamed);
	if (options.verbose)
		explain(&advisor);
	if (options.offers_waits && advisor.profile->kind.has_waits)
		notice(advisor.notices, "%s",
		       health->is_of_waits ? "--locks shows who held each lock"
					   : "this is CPU time. The file also has the time off the "
					     "CPU: --waits "
					     "shows where it went, and --locks who held each lock");
	RELEASE(advisor.causes);
	pool_deinit(&advisor.pool);
}
