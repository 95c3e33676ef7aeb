#include "recorder/perf_wait_stacks.h"

#include "recorder/family.h"
#include "recorder/stack_bounds.h"

struct search {
	uint32_t tid;
	bool is_found;
};

static void look_for_switch(const struct perf_ring *ring, void *arg)
{
	struct search *search = arg;

	if (ring->header.type != PERF_RECORD_SAMPLE)
		search->is_found |= ring->header.type == PERF_RECORD_LOST ||
				    perf_ring_end(ring).tid == search->tid;
}

bool wait_stacks_has_stood_still(struct perf_waits *waits, uint32_t tid)
{
	struct search search = { tid, false };

	for (size_t core = 0; core < waits->events->core_count; core++) {
		struct perf_ring *ring = perf_ring_of(waits->events, core, RING_SWITCHES);

		perf_ring_refresh(ring);
		search.is_found |= ring->is_full;
		perf_ring_visit(ring, ring == waits->taken_ring, look_for_switch, &search);
	}
	return !search.is_found;
}

/* The registers are as they were on entry to the kernel, so they hold any call's arguments. */
static void describe_call(const struct perf_waits *waits, const struct taken_sample *sample)
{
	const struct user_state *user = &sample->user;
	const uint64_t *registers = user->snapshot.registers;
	const unsigned call_register = family.call_registers[user->word_size == 8];
	const uint64_t number = registers[call_register];
	uint64_t arguments[FUTEX_ARGUMENTS];

	if (!user->word_size || !user->snapshot.known)
		return;
	for (size_t i = 0; i < FUTEX_ARGUMENTS; i++)
		arguments[i] = registers[family.argument_registers[i]];
	if (call_register && number < MACHINE_SYSTEM_CALLS)
		sample->wait->call = (uint32_t)number + 1;
	wait_facts_see_call(sample->wait, arguments,
			    call_register ? futex_is_call(family_machine(user->word_size), number)
					  : kernel_symbols_in_futex(
						    waits->waiters.recording->kernel,
						    sample->kernel_chain, sample->kernel_depth));
}

/* The kernel's copy has a limit, and a buffer for a read is often larger. While the thread still
 * waits, /proc has all of its stack. */
static void complete_stack(struct perf_waits *waits, struct taken_sample *sample)
{
	struct user_state *user = &sample->user;
	const struct user_state *read = &waits->waiters.reader.sample.user;

	if (waits->storm.is_raging || !wait_stacks_has_stood_still(waits, sample->tid) ||
	    blocked_read(&waits->waiters.reader, sample->process, sample->tid) != BLOCKED_TAKEN ||
	    read->snapshot.sp != user->snapshot.sp ||
	    !wait_stacks_has_stood_still(waits, sample->tid))
		return;
	user->stack[0] = read->stack[0];
	user->stack[1].size = 0;
	user->is_copy_full = read->is_copy_full;
}

static void take_stack(struct perf_waits *waits, struct waiter *waiter,
		       const struct perf_ring *stacks)
{
	uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH];
	struct wait_facts facts = { 0 };
	struct taken_sample sample = { .weight = 1, .wait = &facts };

	if (!perf_samples_read_switch(waits->samples, stacks, &sample, chain))
		return;

	const bool is_cut = stack_bounds_is_cut(&sample);

	if (is_cut && sample.user.is_copy_full)
		perf_events_lengthen_copies(waits->events);
	if (waiter->state == WAITER_BLOCKED)
		describe_call(waits, &sample);
	if (waiter->state == WAITER_BLOCKED && is_cut)
		complete_stack(waits, &sample);
	waiter_write_wait(&waits->waiters, waiter, &sample);
}

/* The kernel writes a switch's sample just before its record, on the same core. */
void wait_stacks_take(struct perf_waits *waits, struct perf_ring *ring, struct waiter *waiter)
{
	struct perf_ring *stacks = ring + (RING_SWITCH_STACKS - RING_SWITCHES);

	for (; !perf_ring_is_empty(stacks) && stacks->time <= ring->time; perf_ring_drop(stacks)) {
		if (!waiter || stacks->header.type != PERF_RECORD_SAMPLE ||
		    stacks->time < ring->dropped_time)
			continue;
		if (perf_ring_sample_start(stacks).tid == waiter->tid &&
		    !waiter_has_sample(&waits->waiters, waiter))
			take_stack(waits, waiter, stacks);
	}
}
