/* What the user should know about a perf.data. The totals and the stacks are explained later, with
 * those of all other files. */
#pragma once

#include "perf/samples.h"
#include "perf/survey.h"

/* Says what is missing from the file, and what that costs. */
void perf_tell_of_damage(const char *path, const struct perf_header *header,
			 const struct perf_survey *survey, struct notices *notices);

/* `event` is the first of those that were chosen. */
void perf_tell_of_contents(const char *path, const struct perf_header *header,
			   const struct perf_event *event, const struct perf_sampler *sampler);
