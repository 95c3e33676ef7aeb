#include "recorder/perf_once.h"

#include "recorder/family.h"
#include "recorder/perf_refusals.h"
#include "recorder/perf_samples.h"
#include "recorder/perf_setup.h"
#include "recorder/stack_copy.h"
#include "runtime/system.h"

#define RING_SIZE (128u << 10)
#define CLOCK_PERIOD_NS 500000
#define POLL_US 1000

static bool take_sample(struct perf_ring *ring, const struct perf_event_attr *attr,
			struct user_state *user)
{
	static uint64_t stack[PERF_MAX_STACK_COPY / sizeof(uint64_t)];

	for (perf_ring_refresh(ring); !perf_ring_is_empty(ring); perf_ring_drop(ring)) {
		if (ring->header.type != PERF_RECORD_SAMPLE)
			continue;
		perf_samples_read_user(ring, attr, user);
		if (!user->stack[0].size)
			continue;

		const struct stack_copy copy = { 0, { user->stack[0], user->stack[1] } };

		user->stack[0].size = stack_copy_read(&copy, 0, stack, sizeof(stack));
		user->stack[0].data = (const uint8_t *)stack;
		user->stack[1].size = 0;
		return true;
	}
	return false;
}

/* The host checks the number against the code. */
static void offer_system_call(struct user_state *user)
{
	const unsigned number = family.call_registers[user->word_size == 8];

	if (number && user->snapshot.registers[number] < MACHINE_SYSTEM_CALLS)
		user->snapshot.system_call = (uint32_t)user->snapshot.registers[number] + 1;
}

enum once_result perf_once(uint32_t tid, enum once_trigger trigger, uint32_t microseconds,
			   struct user_state *user)
{
	const uint64_t end_us = sys_now() + microseconds;
	struct perf_events events = { 0 };
	struct perf_event_attr *attr = &events.sampling;
	struct perf_ring ring;

	if (perf_could_panic(&(struct source_offer){ 0 }) ||
	    perf_choose_sample_fields(&events, PERF_MAX_STACK_COPY) ||
	    (trigger == ONCE_SWITCHING && attr->exclude_kernel))
		return ONCE_UNAVAILABLE;
	attr->disabled = 0;
	attr->config =
		trigger == ONCE_RUNNING ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_CONTEXT_SWITCHES;
	attr->sample_period = trigger == ONCE_RUNNING ? CLOCK_PERIOD_NS : 1;

	enum once_result result =
		perf_ring_map(&ring, perf_open_event(attr, (int)tid, -1), RING_SIZE, RING_SAMPLES)
			? ONCE_UNAVAILABLE
			: ONCE_MISSED;

	while (result == ONCE_MISSED) {
		const bool is_last = sys_now() >= end_us;

		if (take_sample(&ring, attr, user))
			result = ONCE_TAKEN;
		else if (is_last)
			break;
		else
			sys_poll_for(NULL, 0, POLL_US);
	}
	if (result == ONCE_TAKEN && !(user->snapshot.flags & SAMPLE_IN_USER_CODE))
		offer_system_call(user);
	perf_ring_close(&ring);
	return result;
}
