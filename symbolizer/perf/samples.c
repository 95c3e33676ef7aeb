#include "perf/samples.h"

#include <elf.h>
#include <string.h>

#include "perf/machine.h"
#include "shared/outside_records.h"

/* The markers between the parts of a call chain. */
#define FIRST_MARKER ((uint64_t)-4095)
#define MARKER_KERNEL ((uint64_t)-128)
#define MARKER_USER ((uint64_t)-512)
#define MARKER_DEFERRED ((uint64_t)-640)

#define KTHREADD 2
#define SMALLEST_PAGE 4096
#define ARM_VECTORS 0xffff0000
#define ARM_VECTORS_SIZE 0x1000
#define NANOSECONDS 1000 /* In a microsecond. */

static struct capture *capture_of(const struct perf_sampler *sampler)
{
	const struct profile *profile = sampler->reading->profile;

	return &profile->captures.at[profile->captures.count - 1];
}

static struct recording *add_recording(const struct perf_sampler *sampler)
{
	struct profile *profile = sampler->reading->profile;
	const struct capture *capture = capture_of(sampler);
	struct recording *recording = PUSH(profile->recordings);

	*recording = (struct recording){ .path = capture->path,
					 .capture = (uint32_t)profile->captures.count,
					 .has_times = true,
					 .period_us = capture->period_us };
	return recording;
}

static struct recording *recording_of(const struct perf_sampler *sampler,
				      struct perf_process *process)
{
	struct profile *profile = sampler->reading->profile;

	if (!process->is_sampled)
		process->space = space_of(profile, add_recording(sampler));
	process->is_sampled = true;

	struct recording *recording = &profile->recordings.at[process->space.recording];
	const bool is_kernels =
		!process->pid || process->pid == KTHREADD || process->parent == KTHREADD;

	recording->pid = process->pid;
	recording->parent = process->parent;
	recording->name = perf_tasks_thread_name(sampler->tasks, process->pid);
	recording->process_flags = is_kernels && !process->code.list.count && !process->is_starting
					   ? PROCESS_KERNEL_THREAD
					   : 0;
	return recording;
}

static void split_chain(struct perf_sampler *sampler, const struct perf_sample *sample)
{
	struct cursor in = { .bytes = sample->chain };
	address_list *part = NULL;

	sampler->kernel_pcs.count = sampler->user_pcs.count = 0;
	while (cursor_remaining(&in)) {
		const uint64_t entry = cursor_unsigned(&in, 8);

		/* The user's part is the last, and garbage in it can look like a marker. */
		if (entry >= FIRST_MARKER && part == &sampler->user_pcs)
			break;
		sampler->has_deferred_chains |= entry == MARKER_DEFERRED;
		if (entry >= FIRST_MARKER)
			part = entry == MARKER_KERNEL ? &sampler->kernel_pcs
			       : entry == MARKER_USER ? &sampler->user_pcs
						      : NULL;
		else if (part)
			*PUSH(*part) = entry;
	}
}

/* A chain starts at the interrupt, and a precise event's address may be an earlier one. perf
 * counts the sample there. Returns false if that leaves it with no callers. */
static bool start_at(address_list *pcs, uint64_t ip)
{
	const bool has_chain = pcs->count;

	if (!has_chain)
		(void)PUSH(*pcs);
	*pcs->at = ip ? ip : *pcs->at;
	return has_chain;
}

/* A new program starts with nothing in its registers but sp and the result of its exec. */
static bool has_cleared_registers(const struct snapshot *snapshot)
{
	for (size_t i = 1; i < SNAPSHOT_REGISTERS; i++)
		if (snapshot->known >> i & 1 && snapshot->registers[i] &&
		    snapshot->registers[i] != snapshot->sp)
			return false;
	return true;
}

/* From the record of an exec until the new program starts, the kernel has the new mappings. The
 * registers are first the old program's, and then point at an entry that has not run, so neither
 * gives a caller. `snapshot` is null if the sample has none. */
static bool is_in_exec(const struct perf_sampler *sampler, struct perf_process *process,
		       const struct perf_sample *sample, const struct snapshot *snapshot,
		       uint64_t pc)
{
	const uint16_t machine = sampler->machine;

	if (sample->mode == PERF_MODE_USER)
		process->is_starting = false;
	if (!process->is_starting || (snapshot && has_cleared_registers(snapshot)))
		return process->is_starting;
	if (perf_code_map_has(&process->code, pc) &&
	    (!perf_machine_may_exec(machine, sample) ||
	     (process->starting_pc && pc != process->starting_pc)))
		process->is_starting = false;
	process->starting_pc = process->starting_pc ? process->starting_pc : pc;
	return process->is_starting;
}

/* Every 64-bit process has some code above 4 GiB: the vdso, if nothing else. */
static uint8_t word_size_of(const struct perf_process *process, const struct perf_sample *sample,
			    uint64_t pc)
{
	if (sample->abi)
		return sample->abi == PERF_ABI_32 ? 4 : 8;
	return MAX(pc, perf_code_map_top(&process->code)) > UINT32_MAX ? 8
	       : process->code.list.count                              ? 4
								       : 0;
}

static void load_code(struct perf_sampler *sampler, struct perf_process *process,
		      const struct recording *recording, uint64_t pc)
{
	struct profile *profile = sampler->reading->profile;
	const bool vdso_fits = sampler->vdso.size > EI_CLASS &&
			       sampler->vdso.data[EI_CLASS] * 4 == recording->word_size;

	/* The kernel tells of no mapping for this page, which is the same in every process. */
	if (recording->machine == EM_ARM && pc - ARM_VECTORS < ARM_VECTORS_SIZE &&
	    !perf_code_map_has(&process->code, pc))
		perf_tasks_map(sampler->tasks,
			       &(struct perf_mmap){ .pid = process->pid,
						    .start = ARM_VECTORS,
						    .end = ARM_VECTORS + ARM_VECTORS_SIZE,
						    .path = "[vectors]" });
	if (profile->mappings.count < PERF_MAX_MAPPINGS) {
		perf_code_map_load(&process->code, &process->space, profile,
				   vdso_fits ? sampler->vdso : (struct bytes){ 0 });
	} else if (process->code.has_changed) {
		space_unload(&process->space, 0, UINT64_MAX);
		sampler->tasks->has_too_many_mappings = true;
	}

	const uint32_t mapping = space_find(&process->space, pc);

	sampler->unnamed_vdso_samples += !vdso_fits && mapping != NO_MAPPING &&
					 strcmp(profile->mappings.at[mapping].path, "[vdso]") == 0;
}

/* aarch64 signs return addresses in the bits that no address of the process uses, and may leave
 * anything in the upper halves of a 32-bit task's registers. */
static uint64_t address_mask(const struct recording *recording, const struct perf_process *process,
			     uint64_t sp)
{
	const uint64_t top = sp | perf_code_map_top(&process->code) | UINT32_MAX;

	if (recording->word_size == 4)
		return UINT32_MAX;
	return recording->machine == EM_AARCH64 ? UINT64_MAX >> __builtin_clzll(top) : UINT64_MAX;
}

static void add_stack_copy(struct raw_sample *raw, const struct perf_sample *sample,
			   struct snapshot *snapshot)
{
	/* The kernel makes less room than was asked where the address space ends. */
	const bool reaches_top = sample->stack_room < sample->event->stack_size &&
				 !((snapshot->sp + sample->stack_room) % SMALLEST_PAGE);

	snapshot->flags = SAMPLE_NO_STATUS;
	if (sample->mode == PERF_MODE_USER)
		snapshot->flags |= SAMPLE_IN_USER_CODE;
	if (!sample->stack.size || sample->stack.size < sample->stack_room)
		snapshot->flags |= SAMPLE_COPY_SHORT;
	else if (!reaches_top)
		snapshot->flags |= SAMPLE_COPY_FULL;
	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
		snapshot->registers[i] &= raw->address_mask;
	snapshot->sp &= raw->address_mask;
	raw->snapshot = snapshot;
	raw->stack_copy = sample->stack;
}

static void add_user_stack(struct perf_sampler *sampler, struct perf_process *process,
			   const struct perf_sample *sample, struct raw_sample *raw,
			   struct snapshot *snapshot)
{
	struct recording *recording =
		&sampler->reading->profile->recordings.at[process->space.recording];
	address_list *pcs = &sampler->user_pcs;
	const uint8_t word_size = word_size_of(process, sample, pcs->count ? *pcs->at : 0);
	const uint16_t machine = perf_machine_of_process(sampler->machine, word_size);
	const bool has_copy = sample->event->fields & PERF_HAS_STACK && sample->abi;
	const bool can_unwind = has_copy && perf_machine_registers(machine, sample, snapshot) &&
				(sample->mode != PERF_MODE_USER || snapshot->pc == *pcs->at);

	if (!can_unwind && !pcs->count) {
		raw->lacks_callers = !(recording->process_flags & PROCESS_KERNEL_THREAD) &&
				     (has_copy || !(sample->event->fields & PERF_HAS_STACK));
		return;
	}

	const uint64_t pc = can_unwind ? snapshot->pc : *pcs->at;

	if (is_in_exec(sampler, process, sample, can_unwind ? snapshot : NULL, pc)) {
		raw->lacks_callers = !can_unwind;
		return;
	}
	sampler->has_unusable_copies |= has_copy && !can_unwind && !snapshot->pc;
	if (!recording->word_size && word_size) {
		recording->word_size = word_size;
		recording->machine = machine;
	}
	recording->stack_bytes = MAX(recording->stack_bytes, sample->stack_room);
	load_code(sampler, process, recording, pc);
	raw->address_mask = address_mask(recording, process, snapshot->sp);
	if (can_unwind && machine == recording->machine) {
		add_stack_copy(raw, sample, snapshot);
	} else {
		raw->pcs = pcs->at;
		raw->depth = pcs->count;
		raw->by_frame_pointer = true;
		raw->link = perf_machine_link(machine, sample) & raw->address_mask;
	}
}

static void add_values(const struct perf_sampler *sampler, struct recording *recording,
		       uint64_t period, struct raw_sample *raw)
{
	if (!sampler->reading->profile->kind.is_time) {
		raw->values[COUNTER_SAMPLES] = 1;
		raw->values[COUNTER_EVENTS] = (int64_t)period;
		return;
	}
	raw->periods = 1;
	recording->periods++;
	recording->interrupts++;
}

void perf_sampler_take(struct perf_sampler *sampler, const struct perf_sample *sample,
		       uint64_t period)
{
	struct profile *profile = sampler->reading->profile;
	struct perf_process *process = perf_tasks_process(sampler->tasks, sample->pid);
	struct recording *recording = recording_of(sampler, process);
	struct snapshot snapshot = { 0 };
	struct raw_sample raw = {
		.recording = recording,
		.space = &process->space,
		.thread = profile_thread(profile, sample->pid, sample->tid,
					 perf_tasks_thread_name(sampler->tasks, sample->tid)),
		.time_us = (sample->time - MIN(sample->time, sampler->first_time)) / NANOSECONDS,
		.kernel = sampler->kernel,
	};

	sampler->samples++;
	add_values(sampler, recording, period, &raw);
	split_chain(sampler, sample);
	if (sample->mode == PERF_MODE_KERNEL) {
		/* Without the kernel's callers, nothing joins its function to the user stack. */
		raw.lacks_callers = !start_at(&sampler->kernel_pcs, sample->ip);
		raw.kernel_pcs = sampler->kernel_pcs.at;
		raw.kernel_depth = sampler->kernel_pcs.count;
	} else if (sample->mode == PERF_MODE_USER) {
		raw.lacks_callers =
			!start_at(&sampler->user_pcs, sample->ip) && !sample->stack_room;
	} else {
		sampler->guest_samples++;
		raw.lacks_callers = true;
	}
	if (!raw.lacks_callers || sample->mode == PERF_MODE_USER)
		add_user_stack(sampler, process, sample, &raw, &snapshot);
	sampler->reading->take(sampler->reading->arg, &raw);
}

void perf_sampler_finish(struct perf_sampler *sampler)
{
	const struct profile *profile = sampler->reading->profile;
	const size_t count = profile->recordings.count;

	if (!count || profile->recordings.at[count - 1].capture != profile->captures.count)
		add_recording(sampler);
	RELEASE(sampler->kernel_pcs);
	RELEASE(sampler->user_pcs);
}
