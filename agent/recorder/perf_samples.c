#include "recorder/perf_samples.h"

#include "recorder/family.h"

/* Reads a sample's fields in turn. */
struct cursor {
	const struct perf_ring *ring;
	uint32_t offset;
};

static void take_bytes(struct cursor *in, void *to, size_t size)
{
	perf_ring_copy(in->ring, in->offset, to, size);
	in->offset += (uint32_t)size;
}

static uint64_t take_number(struct cursor *in)
{
	in->offset += sizeof(uint64_t);
	return perf_ring_number(in->ring, in->offset - (uint32_t)sizeof(uint64_t));
}

static size_t take_chain(struct cursor *in, uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH])
{
	const uint32_t count = (uint32_t)take_number(in), end = in->offset + count * 8;
	const size_t kept = count < JOURNAL_MAX_KERNEL_DEPTH ? count : JOURNAL_MAX_KERNEL_DEPTH;
	size_t depth = 0;
	const uint64_t *entries = perf_ring_numbers(in->ring, in->offset, kept, chain);

	in->offset = end;
	for (size_t i = 0; i < kept; i++)
		if (entries[i] < PERF_CONTEXT_MAX)
			chain[depth++] = entries[i];
	return depth;
}

static void take_user_state(struct cursor *in, const struct perf_event_attr *attr,
			    struct user_state *user)
{
	const uint64_t abi = take_number(in), mask = attr->sample_regs_user;
	const uint32_t count = (uint32_t)__builtin_popcountll(mask);
	uint64_t spare[64];

	if (!abi) /* It is a kernel thread. */
		return;

	const uint64_t *registers = perf_ring_numbers(in->ring, in->offset, count, spare);

	in->offset += count * (uint32_t)sizeof(*registers);
	user->word_size = abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;

	const uint32_t room = (uint32_t)take_number(in), start = in->offset;

	if (!family_read_registers(user, registers, mask) || !room)
		return;
	in->offset += room;

	const uint64_t size = take_number(in);

	perf_ring_view(in->ring, start, (size_t)size, user->stack);
	if ((uintptr_t)user->stack[0].data & (user->word_size - 1)) {
		static uint64_t aligned[PERF_MAX_STACK_COPY / sizeof(uint64_t)];

		perf_ring_copy(in->ring, start, aligned, (size_t)size);
		user->stack[0] = (struct wire_bytes){ (const uint8_t *)aligned, (size_t)size };
		user->stack[1].size = 0;
	}
	/* The kernel also gives less room where user space ends. */
	user->is_copy_full =
		size == room && (room == attr->sample_stack_user || room == PERF_SHORT_COPY ||
				 in->offset >= PERF_MAX_STACK_COPY - sizeof(size));
}

/* Until exec has finished, the registers are the old program's, and the mappings the new one's. */
static bool has_stale_registers(const struct recording *recording,
				const struct taken_sample *sample)
{
	return sample->process->is_starting &&
	       (!recording->kernel ||
		!process_mapping_at(sample->process, sample->user.snapshot.pc) ||
		kernel_symbols_in_exec(recording->kernel, sample->kernel_chain,
				       sample->kernel_depth));
}

/* Takes out of the sample what cannot be trusted. False if nothing is left. */
static bool check_user_state(const struct perf_samples *samples, uint32_t pid,
			     struct taken_sample *sample)
{
	struct snapshot *snapshot = &sample->user.snapshot;

	/* 32-bit ARM's unwinder can go on through the entry code, to the pc in user space. */
	while (sample->kernel_depth > 1 && sample->user.word_size &&
	       sample->kernel_chain[sample->kernel_depth - 1] == snapshot->pc)
		sample->kernel_depth--;
	if (!sample->kernel_depth) {
		sample->process->is_starting = false;
		snapshot->flags |= SAMPLE_IN_USER_CODE;
	} else if (!pid || pid > INT32_MAX ||
		   has_stale_registers(samples->tracker->recording, sample)) {
		sample->user.word_size = 0;
	}
	if (samples->is_blind && sample->user.word_size) {
		*snapshot = (struct snapshot){ .flags = snapshot->flags | SAMPLE_UNPLACED,
					       .sp = snapshot->sp };
		sample->user.stack[0].size = sample->user.stack[1].size = 0;
	}
	return sample->kernel_depth || sample->user.word_size;
}

static void record_sample(struct perf_samples *samples, uint32_t pid, struct taken_sample *sample)
{
	struct perf_tracker *tracker = samples->tracker;
	struct recording *recording = tracker->recording;

	if (!pid && !recording->sees_whole_board)
		return;
	if (!pid && !kernel_symbols_in_interrupt(recording->kernel, sample->kernel_chain,
						 sample->kernel_depth)) {
		recording->totals.idle += sample->weight;
		return;
	}
	if (pid && (pid == tracker->own_pid || pid == tracker->awaited_pid)) {
		recording->totals.own += recording->sees_whole_board ? sample->weight : 0;
		return;
	}
	if (!(sample->process = perf_tracker_process(tracker, pid)))
		return;
	if (sample->kernel_depth && recording->settings->user_only)
		recording->totals.unsampled += sample->weight;
	else if (check_user_state(samples, pid, sample))
		recording_add(recording, sample);
}

static void take_sample(struct perf_samples *samples, struct cursor *in)
{
	const struct perf_events *events = samples->tracker->events;
	const unsigned mode = in->ring->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH];
	struct perf_sample_start start;

	take_bytes(in, &start, sizeof(start));

	struct taken_sample sample = { .tid = start.tid,
				       .time_us = perf_microseconds(start.time) +
						  samples->clock_offset,
				       .weight = events->counter.is_clock ? 1
						 : events->sampling.freq
							 ? take_number(in)
							 : events->sampling.sample_period,
				       .kernel_chain = chain };

	sample.kernel_depth = take_chain(in, chain);
	take_user_state(in, &events->sampling, &sample.user);
	samples->count++;
	samples->weight += sample.weight;
	if (mode == PERF_RECORD_MISC_USER) {
		sample.kernel_depth = 0;
	} else if (events->sampling.exclude_kernel) {
		return; /* A counter's interrupt has come late. */
	} else if (!sample.kernel_depth) {
		chain[sample.kernel_depth++] = start.ip;
	}
	record_sample(samples, start.pid, &sample);
}

void perf_samples_take(struct perf_samples *samples, const struct perf_ring *ring)
{
	struct totals_record *totals = &samples->tracker->recording->totals;
	struct cursor in = { ring, sizeof(ring->header) };
	struct perf_lost lost;

	if (ring->header.type == PERF_RECORD_SAMPLE) {
		take_sample(samples, &in);
	} else if (ring->header.type == PERF_RECORD_LOST) {
		take_bytes(&in, &lost, sizeof(lost));
		totals->lost += lost.count;
		samples->lost += lost.count;
	} else if (ring->header.type == PERF_RECORD_THROTTLE) {
		totals->notes |= OUTSIDE_THROTTLED;
	}
}

bool perf_samples_read_switch(const struct perf_samples *samples, const struct perf_ring *ring,
			      struct taken_sample *sample, uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH])
{
	const struct perf_sample_start start = perf_ring_sample_start(ring);
	struct cursor in = { ring, sizeof(ring->header) + sizeof(start) };

	sample->tid = start.tid;
	sample->kernel_chain = chain;
	if (!(sample->kernel_depth = take_chain(&in, chain)))
		chain[sample->kernel_depth++] = start.ip;
	take_user_state(&in, &samples->tracker->events->switch_sampling, &sample->user);
	return (sample->process = perf_tracker_process(samples->tracker, start.pid)) &&
	       check_user_state(samples, start.pid, sample);
}

void perf_samples_read_user(const struct perf_ring *ring, const struct perf_event_attr *attr,
			    struct user_state *user)
{
	struct cursor in = { ring, sizeof(ring->header) + sizeof(struct perf_sample_start) };
	uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH];

	*user = (struct user_state){ 0 };
	take_chain(&in, chain);
	take_user_state(&in, attr, user);
	if ((ring->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		user->snapshot.flags |= SAMPLE_IN_USER_CODE;
}
