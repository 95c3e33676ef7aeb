/* Turns perf's samples into the model's. */
#pragma once

#include "perf/tasks.h"
#include "profile/kernel_code.h"
#include "profile/read.h"

/* Set the first part, and leave the rest zero. The file's capture must be the profile's last. */
struct perf_sampler {
	const struct reading *reading;
	struct perf_tasks *tasks;
	struct kernel_code *kernel;
	uint16_t machine;    /* As the survey has it. */
	uint64_t first_time; /* In nanoseconds. */
	struct bytes vdso;   /* The image of the vdso that has the kernel's word size, or empty. */

	/* What the user should hear of. */
	bool has_deferred_chains, has_unusable_copies;
	uint64_t samples, guest_samples, unnamed_vdso_samples;
	/* The rest is private. */
	address_list kernel_pcs, user_pcs;
};

/* `period` is the sample's share of the reported event. */
void perf_sampler_take(struct perf_sampler *sampler, const struct perf_sample *sample,
		       uint64_t period);

/* Makes sure that the file has a recording, and frees the sampler. */
void perf_sampler_finish(struct perf_sampler *sampler);
