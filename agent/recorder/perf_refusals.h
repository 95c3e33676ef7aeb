/* Puts the kernel's refusals of perf events into words, each with its remedy. Each `result` is a
 * negative errno. */
#pragma once

#include "recorder/perf_abi.h"
#include "recorder/source.h"

/* Perf events cannot be used at all. This one prints nothing. */
void perf_explain_absence(long result, bool wants_whole_board, struct source_offer *offer);

/* Whether a stack copy could make this kernel panic. If so, it fills in the offer. */
bool perf_could_panic(struct source_offer *offer);

void perf_refuse_whole_board(long result);
void perf_refuse_counter(long result, const struct recorder_settings *settings,
			 const struct perf_event_attr *attr);
void perf_refuse_rings(long result, size_t bytes);
void perf_refuse_process(long result, uint32_t pid);

/* Says what a recording with these notes (enum outside_note) will lack. */
void perf_warn(uint64_t notes);
