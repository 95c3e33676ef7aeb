/* The timers' signal handler. It takes a snapshot, puts it in a ring and returns: it does not
 * unwind, allocate, write the file or wait. docs/safety.md lists its system calls. */
#pragma once

#include <gperftools/profiler.h>

#include "core/signals.h"
#include "shared/format.h"

void sampler_handle(int signal, siginfo_t *info, void *context);

/* Once, at load time. */
void sampler_init(void);

void sampler_enable(const struct ProfilerOptions *options, uint32_t period, bool wall_clock);

/* Whether every sample wakes the service thread, or only one that cannot wait for its next step. */
void sampler_wake_service(bool always);

/* Returns once no handler is at work. */
void sampler_disable(void);

/* Turns it off at once, with no thread left to wait for. */
void sampler_after_fork(void);

/* The periods sampled since it was enabled. */
uint32_t sampler_gathered(void);

/* Passes on, and resets, the counts of periods that were not recorded. */
void sampler_report_losses(void (*lost)(enum loss_reason reason, int tid, uint32_t periods));
