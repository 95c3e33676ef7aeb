#include "resolve/wait_kinds.h"

#include <string.h>

#include "base/text.h"
#include "profile/processes.h"
#include "resolve/wait_evidence.h"

/* A lock's function is among the innermost. One further out may only have been interrupted by a
 * signal. */
#define NEAR_LOCATIONS 10
#define STUB_LOCATIONS 4

struct kernel_evidence {
	enum wait_kind kind;
	const char *call;
	bool has_names, has_call_entry, has_other_entry;
};

static const struct location *location_at(const struct profile *profile, uint32_t stack)
{
	return &profile->locations.at[profile->stacks.at[stack].location];
}

static const struct function *function_at(const struct profile *profile, uint32_t frame)
{
	return &profile->functions.at[profile->frames.at[frame].function];
}

/* The outermost sign counts, so that a read of a file over the network is a wait for a disk. A
 * fault or a stop can happen inside any call, and so outweighs it. */
static struct kernel_evidence ask_kernel(struct profile *profile, const struct wait_site *site)
{
	struct kernel_evidence evidence = { 0 };

	for (uint32_t stack = site->stack; stack != NO_STACK && stack != site->user_stack;
	     stack = profile->stacks.at[stack].caller) {
		const char *name =
			function_at(profile, location_at(profile, stack)->first_frame)->brief;
		const enum wait_kind kind = evidence_of_kernel_function(name);
		const struct bytes call = evidence_call_in(name);

		if (*name == '[')
			continue;
		evidence.has_names = true;
		if (kind && evidence.kind != WAIT_KIND_PAGE_FAULT &&
		    evidence.kind != WAIT_KIND_STOPPED)
			evidence.kind = kind;
		if (call.size)
			evidence.call = pool_intern_bytes(&profile->pool, call.data, call.size);
		evidence.has_call_entry |= evidence_is_call_entry(name);
		evidence.has_other_entry |= evidence_is_other_entry(name);
	}
	return evidence;
}

/* A thread can be interrupted, or take a fault, just before or after the instruction of a call. */
static const char *call_of(const struct wait_site *site, const struct kernel_evidence *kernel)
{
	if (site->flags & WAIT_OUTSIDE_CALL)
		return NULL;
	if (!site->has_chain)
		return site->call;
	if (kernel->has_call_entry)
		return site->call ? site->call : kernel->call;
	return site->flags & WAIT_PREEMPTED || kernel->has_other_entry ||
			       kernel->kind == WAIT_KIND_PAGE_FAULT
		       ? NULL
		       : site->call;
}

/* The innermost sign counts, so that a condition's wait to get its mutex back is one for a lock.
 * musl waits for a condition inside a function called lock, which is therefore no sign. */
static enum wait_kind ask_names(const struct profile *profile, const struct wait_site *site)
{
	uint32_t stack = site->user_stack;

	for (size_t depth = 0; stack != NO_STACK && depth < NEAR_LOCATIONS; depth++) {
		const struct location *location = location_at(profile, stack);

		for (uint32_t i = 0; i < location->frame_count; i++) {
			const enum wait_kind kind = evidence_of_user_function(
				function_at(profile, location->first_frame + i)->brief);

			if (kind)
				return kind;
		}
		stack = profile->stacks.at[stack].caller;
	}
	return WAIT_KIND_UNKNOWN;
}

static enum wait_kind kind_of_futex(const struct profile *profile, const struct wait_site *site)
{
	const enum wait_kind named = ask_names(profile, site);

	/* In a libc with no inner names, a condition's wait to get its mutex back looks the same.
	 */
	if (named == WAIT_KIND_CONDITION && site->was_read && site->futex_type != FUTEX_JOIN)
		return WAIT_KIND_LOCK;
	return named                               ? named
	       : site->futex_type == FUTEX_UNKNOWN ? WAIT_KIND_FUTEX
	       : site->futex_type == FUTEX_JOIN    ? WAIT_KIND_JOIN
						   : WAIT_KIND_LOCK;
}

static enum wait_kind kind_of_descriptor(const struct wait_site *site)
{
	static const enum wait_kind kinds[DESCRIPTOR_TYPES] = {
		[DESCRIPTOR_FILE] = WAIT_KIND_DISK,         [DESCRIPTOR_SOCKET] = WAIT_KIND_NETWORK,
		[DESCRIPTOR_PIPE] = WAIT_KIND_NETWORK,      [DESCRIPTOR_DEVICE] = WAIT_KIND_DEVICE,
		[DESCRIPTOR_EVENTFD] = WAIT_KIND_CONDITION, [DESCRIPTOR_TIMERFD] = WAIT_KIND_SLEEP,
	};

	return site->call && evidence_takes_descriptor(site->call) ? kinds[site->descriptor]
								   : WAIT_KIND_UNKNOWN;
}

/* After a stop, a sleep or a poll goes on under another call. libc's function still has the name of
 * the first, and lies just outside any stubs. */
static enum wait_kind kind_of_restarted(const struct profile *profile, const struct wait_site *site)
{
	uint32_t stack = site->user_stack;

	for (size_t depth = 0; stack != NO_STACK && depth < STUB_LOCATIONS; depth++) {
		const char *name =
			function_at(profile, location_at(profile, stack)->first_frame)->brief;
		const enum wait_kind kind = evidence_of_call(name + strspn(name, "_"));

		if (kind == WAIT_KIND_SLEEP || (kind == WAIT_KIND_NETWORK && strstr(name, "poll")))
			return kind;
		stack = profile->stacks.at[stack].caller;
	}
	return WAIT_KIND_UNKNOWN;
}

static enum wait_kind kind_of(const struct profile *profile, const struct wait_site *site,
			      const struct kernel_evidence *kernel)
{
	const uint32_t in_fault = WAIT_OUTSIDE_CALL | WAIT_UNINTERRUPTIBLE;
	enum wait_kind kind = kernel->kind;

	if (site->flags & WAIT_PREEMPTED)
		return WAIT_KIND_CPU;
	if (site->flags & WAIT_STOPPED)
		return WAIT_KIND_STOPPED;
	if (kind == WAIT_KIND_PAGE_FAULT || kind == WAIT_KIND_STOPPED)
		return kind;
	/* A wchan names only the innermost function, which a fault shares with a read. */
	if ((site->flags & in_fault) == in_fault && site->user_stack != NO_STACK)
		return WAIT_KIND_PAGE_FAULT;
	if (site->call && evidence_is_empty_poll(site->call, site->flags))
		return WAIT_KIND_SLEEP;
	if (!kind && site->call)
		kind = evidence_of_call(site->call);
	if (kind == WAIT_KIND_FUTEX || (!kind && site->flags & WAIT_ON_FUTEX))
		return kind_of_futex(profile, site);
	if (!kind)
		kind = site->call && strcmp(site->call, "restart_syscall") == 0
			       ? kind_of_restarted(profile, site)
			       : kind_of_descriptor(site);
	return kind ? kind : kernel->has_names ? WAIT_KIND_KERNEL : WAIT_KIND_UNKNOWN;
}

void wait_kinds_decide(struct profile *profile)
{
	struct wait_sums *sums = &profile->waits;

	EACH (site, sums->sites) {
		if (profile->recordings.at[site->recording].has_names)
			continue;

		const struct kernel_evidence kernel = ask_kernel(profile, site);

		site->call = call_of(site, &kernel);
		site->kind = kind_of(profile, site, &kernel);
	}
	EACH (tally, sums->tallies)
		tally->holds_lock |= tally->released &&
				     sums->sites.at[tally->released - 1].kind == WAIT_KIND_LOCK;
	EACH (sample, profile->samples) {
		if (!sample->tally)
			continue;

		const struct wait_tally *tally = &sums->tallies.at[sample->tally - 1];

		sample->stack = profile_stack(profile, sample->stack,
					      sums->leaves[wait_tally_kind(sums, tally)]);
	}
	EACH (wait, profile->history.waits) {
		wait->kind = sums->sites.at[wait->site].kind;
		wait->call = sums->sites.at[wait->site].call;
	}
	child_index_deinit(&profile->stack_index);
}
