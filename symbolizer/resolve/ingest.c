#include "resolve/ingest.h"

#include <math.h>
#include <string.h>

#include "profile/addresses.h"
#include "profile/finish.h"
#include "profile/heap_memory.h"
#include "profile/kernel_code.h"
#include "profile/processes.h"
#include "resolve/kernel_leaves.h"
#include "resolve/stacker.h"
#include "resolve/traces.h"
#include "resolve/wait_sites.h"
#include "shared/outside_records.h"

struct ingest {
	struct profile *profile;
	struct binder *binder;
	struct health *health;
	struct progress *progress;
	struct ingest_options options;
	struct stacker *stacker;
	struct wait_ledger *ledger;
	struct wait_sites wait_sites;
	struct kernel_leaves kernel_leaves;
	struct depths depths;
	uint64_t taken; /* A count of samples. */
};

/* The argument of take_sample(), for the length of one input. */
struct sample_sink {
	struct ingest *ingest;
	bool is_base;
	bool is_addresses; /* They are to be named, and are no samples. */
};

struct ingest *ingest_open(struct binder *binder, struct health *health, struct progress *progress,
			   struct ingest_options options)
{
	struct ingest *ingest = allocate(1, sizeof(*ingest));

	*ingest = (struct ingest){ .profile = binder->profile,
				   .binder = binder,
				   .health = health,
				   .progress = progress,
				   .options = options,
				   .stacker = stacker_open(binder),
				   .ledger = wait_ledger_open(binder->profile, options.from_us,
							      options.to_us) };
	ingest->profile->excerpt =
		(struct excerpt){ .from_us = options.from_us, .to_us = options.to_us };
	return ingest;
}

void ingest_close(struct ingest *ingest)
{
	if (!ingest)
		return;
	kernel_leaves_deinit(&ingest->kernel_leaves);
	depths_deinit(&ingest->depths);
	wait_sites_deinit(&ingest->wait_sites);
	wait_ledger_close(ingest->ledger);
	stacker_close(ingest->stacker);
	free(ingest);
}

static uint64_t weight_of(const struct ingest *ingest, const struct sample *sample)
{
	const struct profile *profile = ingest->profile;
	size_t type = profile->kind.is_time ? TIME_MICROSECONDS
					    : profile_type(profile, ingest->options.value_name);
	int64_t value = sample->values[type < MAX_VALUES ? type : profile->kind.default_type];

	return (uint64_t)ABS(value);
}

/* A file that has no times holds sums of samples, which are taken to be of one weight each. */
static double squares_of(const struct profile *profile, const struct sample *sample)
{
	const struct recording *recording = &profile->recordings.at[sample->recording];
	const double time = (double)sample->values[TIME_MICROSECONDS];
	const double events = (double)sample->values[COUNTER_EVENTS];

	if (profile->kind.is_time)
		return fabs(time) * (recording->has_times ? time : (double)recording->period_us);
	if (profile->kind.is_counter)
		return events * events / (double)MAX(sample->values[COUNTER_SAMPLES], 1);
	return 0;
}

/* Perf events tell whether a sample is in the kernel. For any other, only the code at its pc can.
 */
static bool may_be_in_call(const struct profile *profile, const struct raw_sample *sample)
{
	const struct capture *capture = capture_of_recording(profile, sample->recording);

	return profile->kind.is_time && !sample->kernel_depth &&
	       (!capture || capture->method == OUTSIDE_PTRACE);
}

/* With no status register, only unwinding tells which instruction a system call would be. */
static bool needs_stack(const struct ingest *ingest, const struct raw_sample *raw)
{
	return !ingest_skips_stacks(&ingest->profile->kind, ingest->options.skips_stacks) ||
	       raw->wait ||
	       (may_be_in_call(ingest->profile, raw) && raw->snapshot &&
		raw->snapshot->flags & SAMPLE_NO_STATUS);
}

/* Only a thread's present stack counts. That of an allocation or a free is only a trace. */
static void take_backtrace(struct ingest *ingest, struct traced_sample traced, struct sample sample)
{
	struct profile *profile = ingest->profile;
	const struct raw_sample *raw = traced.raw;
	const enum trace_role role = traces_role_of(profile, raw);
	uint32_t call;

	if (role == TRACE_THREAD && !sample.values[0])
		return;

	struct trace *trace = traces_add(ingest->binder, traced, role);

	health_count(ingest->health, ingest->binder, raw, traced.unwound, 1, raw->kernel_depth);
	if (role != TRACE_THREAD)
		return;
	if (traces_may_be_in_call(profile, raw) &&
	    kernel_leaves_find(&ingest->kernel_leaves, profile, raw, traced.unwound->frames, &call))
		trace->system_call = call + 1;
	if (traced.unwound->link.region)
		trace->link = stacker_location(ingest->stacker, &traced.unwound->link) + 1;
	trace->sample = (uint32_t)profile->samples.count;
	profile_add_sample(profile, sample);
}

static void take_wait(struct ingest *ingest, struct traced_sample traced)
{
	const struct raw_sample *raw = traced.raw;
	const uint32_t site = wait_sites_find(&ingest->wait_sites, ingest->profile,
					      &ingest->kernel_leaves, traced);

	if (raw->recording->has_names)
		wait_ledger_take_sum(ingest->ledger, site, raw->thread, raw->wait->count,
				     (uint64_t)raw->values[WAITS_MICROSECONDS]);
	else
		wait_ledger_begin(ingest->ledger, raw->wait, site, raw->thread, raw->time_us);
}

static bool is_within_times(const struct ingest *ingest, uint64_t time_us)
{
	return !ingest->options.to_us ||
	       (time_us >= ingest->options.from_us && time_us < ingest->options.to_us);
}

static void note_moment(struct ingest *ingest, const struct sample *sample, uint32_t stack)
{
	const struct profile *profile = ingest->profile;

	if (profile->recordings.at[sample->recording].run)
		wait_ledger_take_moment(ingest->ledger,
					(struct cpu_moment){ sample->recording, sample->thread,
							     stack, sample->time_us });
}

static void take_sample(void *arg, const struct raw_sample *raw)
{
	const struct sample_sink *sink = arg;
	struct ingest *ingest = sink->ingest;
	struct profile *profile = ingest->profile;
	struct sample sample = { .thread = raw->thread,
				 .recording = (uint32_t)(raw->recording - profile->recordings.at),
				 .labels = raw->labels,
				 .time_us = raw->time_us };
	struct unwound_stack unwound;

	memcpy(sample.values, raw->values, sizeof(sample.values));
	if (raw->periods)
		sample.values[TIME_MICROSECONDS] =
			(int64_t)(raw->periods * raw->recording->period_us);
	/* A wait from outside those times can reach into them, or represent others that do. */
	if (!raw->wait && !is_within_times(ingest, raw->time_us)) {
		for (size_t i = 0; i < MAX_VALUES && !sink->is_base; i++)
			profile->excerpt.left_out[i] += sample.values[i];
		note_moment(ingest, &sample, NO_STACK);
		return;
	}
	sample.squares = squares_of(profile, &sample);
	/* The binder and the model need to know this before the reader has finished. */
	profile->recordings.at[sample.recording].is_base = sink->is_base;
	sample.stack = needs_stack(ingest, raw) ? stacker_take(ingest->stacker, raw, &unwound)
						: stacker_skip(ingest->stacker, raw, &unwound);

	struct traced_sample traced = { raw, &unwound, sample.stack, sample.stack };

	/* The stack addresses of a heap dump are made up. */
	if (ingest->options.keeps_deepest && raw->recording->has_times && !sink->is_base &&
	    is_within_times(ingest, raw->time_us))
		traces_keep_deepest(&ingest->depths, ingest->binder, traced);
	if (raw->kernel_depth)
		sample.stack = kernel_code_extend(raw->kernel, raw->recording, sample.stack,
						  raw->kernel_pcs, raw->kernel_depth);
	traced.stack = sample.stack;
	progress_count(ingest->progress, ++ingest->taken);
	if (raw->wait) {
		take_wait(ingest, traced);
		return;
	}
	if (profile->kind.is_backtrace) {
		take_backtrace(ingest, traced, sample);
		return;
	}
	/* A converted profile has the marker already. */
	if (profile->kind.is_allocations && !raw->locations &&
	    labels_are_of_mmap(profile, raw->labels))
		sample.stack = heap_root_at_mmap(profile, sample.stack);

	uint32_t leaf;
	const bool in_call =
		!sink->is_addresses && unwound.count && may_be_in_call(profile, raw) &&
		kernel_leaves_find(&ingest->kernel_leaves, profile, raw, unwound.frames, &leaf);

	if (in_call)
		sample.stack = profile_stack(profile, sample.stack, leaf);
	health_count(ingest->health, ingest->binder, raw, &unwound, weight_of(ingest, &sample),
		     in_call || raw->kernel_depth);
	profile_add_sample(profile, sample);
	note_moment(ingest, &sample, sample.stack);
}

static struct reading reading_into(struct sample_sink *sink, const struct file_contents *file)
{
	const struct binder *binder = sink->ingest->binder;

	return (struct reading){ .profile = binder->profile,
				 .notices = binder->notices,
				 .take = take_sample,
				 .arg = sink,
				 .waits = sink->ingest->ledger,
				 .program = binder->search->program,
				 .event = sink->ingest->options.event,
				 .kallsyms = sink->ingest->options.kallsyms,
				 .file = file };
}

bool ingest_profile(struct ingest *ingest, struct ingest_input input, struct error *err)
{
	struct sample_sink sink = { .ingest = ingest, .is_base = input.is_base };
	struct reading reading = reading_into(&sink, input.file);
	size_t first = ingest->profile->recordings.count;
	size_t first_capture = ingest->profile->captures.count;
	const size_t damages = reading.notices->damages;

	reading.kallsyms = reading.kallsyms ? reading.kallsyms : input.kallsyms;
	if (input.fixed_program)
		reading.fixed_program = *input.fixed_program;
	PUSH(ingest->profile->files)->name =
		pool_intern(&ingest->profile->pool, input.name ? input.name : input.path);

	bool read = profile_read(&reading, input.path, input.contents, err);

	/* take_sample() has not seen the recordings that have no samples. */
	for (size_t i = first; i < ingest->profile->recordings.count; i++) {
		ingest->profile->recordings.at[i].is_base = input.is_base;
		ingest->profile->recordings.at[i].is_damaged = reading.notices->damages != damages;
		ingest->profile->recordings.at[i].file = (uint32_t)ingest->profile->files.count - 1;
		if (ingest->profile->kind.is_backtrace)
			ingest->profile->recordings.at[i].stop.modified = input.modified;
	}
	for (size_t i = first_capture; i < ingest->profile->captures.count; i++)
		ingest->profile->captures.at[i].is_base = input.is_base;
	return read;
}

void ingest_finish(struct ingest *ingest, struct health *wait_health)
{
	wait_ledger_finish(ingest->ledger);
	wait_sites_count(&ingest->wait_sites, ingest->binder, wait_health);
	profile_finish(ingest->profile);
}

void ingest_addresses(struct ingest *ingest, struct bytes text, struct mapping program)
{
	struct sample_sink sink = { .ingest = ingest, .is_addresses = true };
	const struct reading reading = reading_into(&sink, NULL);

	PUSH(ingest->profile->files)->name = "the list of addresses";
	addresses_read(&reading, text, program);
}
