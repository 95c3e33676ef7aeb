/*
 * Turns the records of waits, as they stream by, into the model's samples, sums and history. It
 * pairs each wait with its end, shares out the pools, and joins what rotated files have split.
 */
#pragma once

#include "profile/profile.h"

/* Any later time, or longer wait, is damage. It is over eight years. */
#define WAIT_LATEST_US ((uint64_t)1 << 48)
#define WAIT_LARGEST_COUNT ((uint64_t)1 << 40)

/* What a wait's sample says, beyond its stack. */
struct raw_wait {
	uint64_t tid, count;
	uint64_t values[WAIT_VALUES];
};

struct wait_ledger;

/* Unless `to_us` is 0, only the time from `from_us` to `to_us` counts. */
struct wait_ledger *wait_ledger_open(struct profile *profile, uint64_t from_us, uint64_t to_us);
void wait_ledger_close(struct wait_ledger *ledger);

/* Those that return a bool return false for an invalid record. `recording` and `thread` are indexes
 * in the profile. */
void wait_ledger_begin(struct wait_ledger *ledger, const struct raw_wait *wait, uint32_t site,
		       uint32_t thread, uint64_t time_us);
bool wait_ledger_end(struct wait_ledger *ledger, uint32_t recording, uint32_t thread,
		     const struct wait_end_record *record);
bool wait_ledger_take_stretch(struct wait_ledger *ledger, uint32_t recording, uint32_t thread,
			      const struct thread_time_record *record);
bool wait_ledger_take_holder(struct wait_ledger *ledger, uint32_t recording,
			     const struct holder_record *record);

/* `moment.stack` is NO_STACK for a sample that lies outside the chosen times. */
void wait_ledger_take_moment(struct wait_ledger *ledger, struct cpu_moment moment);

/* Takes a sample of a converted profile, which has only sums. */
void wait_ledger_take_sum(struct wait_ledger *ledger, uint32_t site, uint32_t thread,
			  uint64_t count, uint64_t time_us);

/* Some records are missing at this point. */
void wait_ledger_note_damage(struct wait_ledger *ledger);

/* Call it after each file. If that was cut short, its open waits last until `last_us`, or the last
 * time that its records give. Returns the later of those two. */
uint64_t wait_ledger_end_file(struct wait_ledger *ledger, bool was_cut, uint64_t last_us);

/* Call it once, after the last file and before profile_finish(). */
void wait_ledger_finish(struct wait_ledger *ledger);
