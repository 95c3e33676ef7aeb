#include "resolve/wait_accounts.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "profile/processes.h"
#include "profile/sizes.h"
#include "shared/outside_records.h"

#define NOTABLE_PERCENT 1
#define NOTABLE_GAP_PERCENT 2

/* Without the base. */
struct accounts {
	int64_t count, time_us, recorded_us;
	int64_t unsampled_us[2]; /* Blocked and runnable. */
	double elapsed_us, gap_us;
	size_t threads, processes;
	uint64_t notes;
	bool is_whole_board, has_estimates;
};

static struct accounts add_up(const struct profile *profile)
{
	struct accounts sums = { .is_whole_board = profile->captures.count };
	struct map threads = { 0 }, pids = { 0 };

	EACH (capture, profile->captures) {
		if (capture->is_base || !capture->has_waits)
			continue;
		sums.recorded_us += (int64_t)(capture->to_us - capture->from_us);
		sums.is_whole_board &= capture->is_whole_board;
		sums.notes |= capture->notes;
	}
	EACH (sample, profile->samples) {
		if (!sample->tally || profile->recordings.at[sample->recording].is_base)
			continue;

		const struct wait_tally *tally = &profile->waits.tallies.at[sample->tally - 1];
		const struct thread *thread = &profile->threads.at[sample->thread];

		sums.count += sample->values[WAITS_COUNT];
		sums.time_us += sample->values[WAITS_MICROSECONDS];
		if (profile->waits.sites.at[tally->site].is_unsampled)
			sums.unsampled_us[tally->is_runnable] += sample->values[WAITS_MICROSECONDS];
		sums.has_estimates |= tally->is_estimate;
		map_add(&threads, thread->pid, thread->tid);
		map_add(&pids, thread->pid, 0);
	}
	EACH (times, profile->waits.threads) {
		if (!times->elapsed_us || profile->recordings.at[times->recording].is_base)
			continue;
		sums.elapsed_us += (double)times->elapsed_us;
		sums.gap_us += fabs((double)times->elapsed_us - (double)times->running_us -
				    (double)times->runnable_us - (double)times->blocked_us);
	}
	sums.threads = threads.count;
	sums.processes = pids.count;
	map_deinit(&threads);
	map_deinit(&pids);
	return sums;
}

static void tell_total(const struct accounts *sums, bool is_excerpt, struct notices *notices)
{
	const bool is_estimate = sums->notes & OUTSIDE_WAITS_ESTIMATED;

	if (!sums->threads && !is_excerpt)
		notice(notices, "there are no waits: no thread left its CPU while it was recorded");
	if (!sums->threads)
		return;
	notice(notices,
	       "recorded %s off the CPU, in %s%" PRId64
	       " wait%s of %zu thread%s in %zu process%s%s%s%s",
	       time_text(sums->time_us).text, is_estimate ? "about " : "", sums->count,
	       sums->count == 1 ? "" : "s", sums->threads, sums->threads == 1 ? "" : "s",
	       sums->processes, sums->processes == 1 ? "" : "es",
	       sums->recorded_us <= 0 ? ""
	       : is_excerpt           ? ", in a part of "
				      : ", over ",
	       sums->recorded_us > 0 ? time_text(sums->recorded_us).text : "",
	       sums->is_whole_board ? " on the whole board" : "");
}

static void tell_notes(uint64_t given, struct notices *notices)
{
	static const struct {
		uint64_t note, unless;
		const char *text;
	} notes[] = {
		{ OUTSIDE_WAITS_ESTIMATED, 0,
		  "blocked threads were sampled through /proc, so counts and longest waits are "
		  "estimates (marked ~), and short waits can be missed. To time each wait, record "
		  "as root on Linux 4.17 or later with CONFIG_PERF_EVENTS" },
		{ OUTSIDE_WAITS_THINNED, 0,
		  "threads switched so often that only some waits got a stack. Each thread's "
		  "totals are still exact, but their division among stacks is an estimate (marked "
		  "~). A longer recording makes it closer" },
		{ OUTSIDE_NO_WAKE_UPS, OUTSIDE_WAITS_ESTIMATED,
		  "the times of wake-ups are not known, so blocked time includes the wait for a "
		  "CPU "
		  "that follows. They need the tracepoint sched_waking: record as root, on a "
		  "kernel "
		  "with CONFIG_EVENT_TRACING" },
		{ OUTSIDE_LOST_SWITCHES, 0,
		  "records of context switches were lost because a buffer was full, so some waits "
		  "are missing or have no stack. Record fewer processes, or start the recorder "
		  "under chrt" },
	};

	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (given & notes[i].note && !(given & notes[i].unless))
			notice(notices, "%s", notes[i].text);
}

static void tell_gaps(const struct profile *profile, const struct accounts *sums,
		      struct notices *notices)
{
	const int64_t unsampled_us = sums->unsampled_us[0] + sums->unsampled_us[1];
	const bool is_estimate = sums->notes & OUTSIDE_WAITS_ESTIMATED;

	if (profile->waits.lost)
		notice(notices,
		       "%" PRIu64
		       " wait%s lost a start or an end. Without its start, a wait counts "
		       "under [no stack], and without its end, as unaccounted time",
		       profile->waits.lost, profile->waits.lost == 1 ? " has" : "s have");
	if (sums->has_estimates &&
	    !(sums->notes & (OUTSIDE_WAITS_ESTIMATED | OUTSIDE_WAITS_THINNED)))
		notice(notices,
		       "some waits were timed but got no stack, as the recorder fell behind. Their "
		       "time is shared among their threads' stacks, so those figures are "
		       "estimates (marked ~). Write to a faster disk, or record fewer processes");
	if (percent((double)unsampled_us, (double)sums->time_us) >= NOTABLE_PERCENT)
		notice(notices, "%s (%.1f%%) of the waiting is under [no stack], since %s",
		       time_text(unsampled_us).text,
		       percent((double)unsampled_us, (double)sums->time_us),
		       is_estimate && sums->unsampled_us[1] >= sums->unsampled_us[0]
			       ? "/proc tells how long a thread waited for a CPU, but not where"
			       : "none of those threads' waits of that sort got a stack");
	if (percent(sums->gap_us, sums->elapsed_us) >= NOTABLE_GAP_PERCENT)
		notice(notices, "%.1f%% of the threads' time is unaccounted for%s",
		       percent(sums->gap_us, sums->elapsed_us),
		       is_estimate ? ", which is the error of those estimates"
		       : profile->waits.lost || sums->notes & OUTSIDE_LOST_SWITCHES
			       ? ", because of those losses"
			       : ", as it is if the recorder was killed before it wrote their "
				 "totals");
}

/* Such a file adds only its CPU time, which makes a sum or a difference of waits one-sided. */
static void tell_files_without(const struct profile *profile, struct notices *notices)
{
	bool *has_sums = allocate(profile->recordings.count, sizeof(*has_sums));

	EACH (site, profile->waits.sites)
		has_sums[site->recording] = true;
	EACH (recording, profile->recordings) {
		if (recording->run || has_sums[recording - profile->recordings.at])
			continue;
		notice(notices, "%s: it has no record of waits, so it %s only CPU time",
		       recording->path, recording->is_base ? "subtracts" : "adds");
		break;
	}
	free(has_sums);
}

void wait_accounts_give(const struct profile *profile, bool is_excerpt, struct notices *notices)
{
	const struct accounts sums = add_up(profile);

	tell_total(&sums, is_excerpt, notices);
	tell_files_without(profile, notices);
	tell_notes(sums.notes, notices);
	tell_gaps(profile, &sums, notices);
}
