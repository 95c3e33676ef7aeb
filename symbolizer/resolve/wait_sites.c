#include "resolve/wait_sites.h"

#include <string.h>

#include "profile/processes.h"
#include "resolve/wait_evidence.h"
#include "shared/outside_records.h"

/* Those that tell one site from another. */
#define SITE_FLAGS ((2 * WAIT_NEW_THREAD - 1) & ~WAIT_BEGAN_EARLIER)

void wait_sites_deinit(struct wait_sites *sites)
{
	EACH (each, sites->unwound)
		RELEASE(each->frames);
	RELEASE(sites->unwound);
	map_deinit(&sites->index);
	map_deinit(&sites->described);
}

/* Null unless the stack ends in a kernel frame that has a name. */
static const char *kernel_name(const struct profile *profile, uint32_t stack)
{
	const struct location *location =
		&profile->locations.at[profile->stacks.at[stack].location];

	return location->is_given && location_is_in_kernel(profile, location)
		       ? profile->given.at[location->first_frame].name
		       : NULL;
}

/* Every wait ends in the scheduler, so its frames say nothing. A kernel thread keeps one frame. */
static uint32_t drop_scheduler(const struct profile *profile, uint32_t stack)
{
	for (const char *name; profile->stacks.at[stack].caller != NO_STACK &&
			       (name = kernel_name(profile, stack)) && evidence_is_scheduler(name);)
		stack = profile->stacks.at[stack].caller;
	return stack;
}

/*
 * The board's number is from a register, which keeps it long after the call. So it counts only if
 * the pc is at an instruction that makes a call, or if there is no code to ask. The kernel's frames
 * have their say later. /proc gives a number only while the thread is in that call.
 */
static uint32_t call_of(struct kernel_leaves *leaves, struct traced_sample sample)
{
	const struct raw_sample *raw = sample.raw;
	const uint64_t given = raw->wait->values[WAIT_VALUE_CALL];
	const uint32_t number =
		given && given < SYSCALL_UNKNOWN ? (uint32_t)given - 1 : SYSCALL_UNKNOWN;
	struct syscall_site site;

	if (raw->wait->values[WAIT_VALUE_FLAGS] & WAIT_OUTSIDE_CALL || !raw->snapshot)
		return SYSCALL_UNKNOWN;
	if ((!raw->kernel_depth && given) || !sample.unwound->count ||
	    !kernel_leaves_site(leaves, raw, sample.unwound->frames, &site) ||
	    !module_binary(sample.unwound->frames->region->code->module))
		return number;
	return !site.is_near ? SYSCALL_UNKNOWN : site.has_number ? site.number : number;
}

/* Without a chain, the call and the wchan are all that is known of the kernel's frames. */
static uint32_t add_known_frames(struct profile *profile, struct kernel_leaves *leaves,
				 struct traced_sample sample, uint32_t number, const char *wchan)
{
	const struct recording *recording = sample.raw->recording;
	const bool has_wchan = wchan && *wchan && strcmp(wchan, "0") != 0;
	/* A thread that shows no user stack but a wchan is the kernel's own. */
	uint32_t stack = has_wchan && !sample.raw->snapshot &&
					 recording->process_flags & PROCESS_KERNEL_THREAD
				 ? NO_STACK
				 : sample.stack;

	if (number != SYSCALL_UNKNOWN)
		stack = profile_stack(profile, stack,
				      kernel_leaves_of_call(leaves, profile, recording, number));
	if (has_wchan)
		stack = profile_stack(profile, stack,
				      kernel_leaves_named(leaves, profile, recording, wchan));
	return stack;
}

static void keep_unwound(struct wait_sites *sites, uint32_t site, struct traced_sample sample)
{
	const struct unwound_stack *stack = sample.unwound;
	struct unwound_site *kept = PUSH(sites->unwound);

	*kept = (struct unwound_site){ .site = site,
				       .snapshot_flags = sample.raw->snapshot
								 ? sample.raw->snapshot->flags
								 : 0,
				       .lacks_callers = sample.raw->lacks_callers,
				       .stack = *stack };
	for (size_t i = 0; i < stack->count; i++)
		if (!i || stack->frames[i].region != stack->frames[i - 1].region)
			*PUSH(kept->frames) = stack->frames[i];
	kept->stack.frames = kept->frames.at;
	kept->stack.count = kept->frames.count;
}

/* Its samples end in their kind's leaf, which they will be given again. */
static void take_converted(const struct profile *profile, const struct raw_sample *raw,
			   struct wait_site *site)
{
	const char *kind = profile_label_text(profile, raw->labels, LABEL_WAIT_KIND);
	const char *leaf = kernel_name(profile, site->stack);

	for (enum wait_kind each = 0; kind && each < WAIT_KINDS; each++)
		if (strcmp(kind, wait_kind_name(each)) == 0)
			site->kind = each;
	if (site->kind == WAIT_KIND_CPU)
		site->flags = WAIT_PREEMPTED;
	if (leaf && wait_kind_of_leaf(leaf) < WAIT_KINDS &&
	    profile->stacks.at[site->stack].caller != NO_STACK)
		site->stack = profile->stacks.at[site->stack].caller;
	site->call = profile_label_text(profile, raw->labels, LABEL_WAIT_CALL);
	for (site->user_stack = site->stack;
	     site->user_stack != NO_STACK &&
	     location_is_in_kernel(
		     profile,
		     &profile->locations.at[profile->stacks.at[site->user_stack].location]);)
		site->user_stack = profile->stacks.at[site->user_stack].caller;
}

uint32_t wait_sites_find(struct wait_sites *sites, struct profile *profile,
			 struct kernel_leaves *leaves, struct traced_sample sample)
{
	static const struct unwound_stack no_user_stack = { .ending = ENDING_WHOLE };
	const struct raw_sample *raw = sample.raw;
	const uint32_t recording = (uint32_t)(raw->recording - profile->recordings.at);
	const uint32_t flags = (uint32_t)(raw->wait->values[WAIT_VALUE_FLAGS] & SITE_FLAGS);
	const uint64_t object = raw->wait->values[WAIT_VALUE_OBJECT];
	const uint32_t descriptor =
		flags & WAIT_ON_FUTEX || object >= DESCRIPTOR_TYPES ? 0 : (uint32_t)object;
	const uint32_t number = call_of(leaves, sample);
	const bool is_whole = sample.unwound->ending == ENDING_WHOLE;
	const bool is_new_thread = flags & WAIT_NEW_THREAD && !raw->snapshot && !raw->kernel_depth;
	bool is_new;
	union map_value *slot =
		map_insert(&sites->described, (uint64_t)number << 32 | raw->labels,
			   (uint64_t)recording << 32 | descriptor << 16 | flags, &is_new);

	if (is_new)
		slot->number = sites->described.count;

	/* Where a stack stops early, only the futex itself can tell a lock from a condition. */
	const uint64_t description = slot->number;

	slot = map_insert(&sites->index, description << 32 | sample.stack,
			  flags & WAIT_ON_FUTEX && !is_whole ? object : 0, &is_new);
	if (!is_new)
		return (uint32_t)slot->number;

	const uint32_t index = (uint32_t)profile->waits.sites.count;
	struct wait_site site = { .recording = recording,
				  .stack = sample.stack,
				  .user_stack = sample.user_stack,
				  .flags = flags,
				  .descriptor = descriptor,
				  .has_chain = raw->kernel_depth,
				  .call = syscall_name(raw->recording->machine, number) };

	slot->number = index;
	if (raw->recording->has_names)
		take_converted(profile, raw, &site);
	else if (is_new_thread)
		site.stack = site.user_stack =
			profile_stack(profile, NO_STACK, profile_marker(profile, PC_THREAD_START));
	else if (raw->kernel_depth)
		site.stack = drop_scheduler(profile, site.stack);
	else
		site.stack =
			add_known_frames(profile, leaves, sample, number,
					 profile_label_text(profile, raw->labels, LABEL_WCHAN));
	if (is_new_thread) {
		sample.unwound = &no_user_stack;
	} else if (!raw->snapshot && raw->recording->process_flags & PROCESS_KERNEL_THREAD) {
		site.user_stack = NO_STACK;
		sample.unwound = &no_user_stack;
	}
	keep_unwound(sites, index, sample);
	*PUSH(profile->waits.sites) = site;
	return index;
}

void wait_sites_count(const struct wait_sites *sites, const struct binder *binder,
		      struct health *health)
{
	const struct profile *profile = binder->profile;
	uint64_t *weights = allocate(profile->waits.sites.count, sizeof(*weights));

	health->is_of_waits = true;
	EACH (sample, profile->samples)
		if (sample->tally)
			weights[profile->waits.tallies.at[sample->tally - 1].site] +=
				(uint64_t)ABS(sample->values[WAITS_MICROSECONDS]);
	EACH (each, sites->unwound) {
		const uint32_t recording = profile->waits.sites.at[each->site].recording;
		const struct raw_sample sample = {
			.recording = &profile->recordings.at[recording],
			.snapshot = &(struct snapshot){ .flags = each->snapshot_flags },
			.lacks_callers = each->lacks_callers
		};

		/* The module that made the call needs its names, as if it had the cost. */
		if (weights[each->site])
			health_count(health, binder, &sample, &each->stack, weights[each->site],
				     false);
	}
	free(weights);
}
