#include "resolve/accounts.h"

#include "base/text.h"

/* Timers start at a random phase and are checked once a tick, so small gaps are noise. */
#define NOISE_PERIODS 3
#define NOISE_SECONDS 0.03
#define NOISE_SHARE 0.03

/* In seconds, over all recordings. */
struct accounts {
	double sampled, lost[LOSS_REASONS];
	double used;    /* By the program, as of the last clock record. */
	double clocked; /* Sampled or lost, as of then. */
	double elapsed, agent, interrupts, periods, period;
	const struct recording *blocked;
	bool has_cpu, has_wall;
};

static struct accounts add_up(const struct profile *profile)
{
	struct accounts sums = { .period = (double)profile->period_us / 1e6 };

	EACH (recording, profile->recordings) {
		double period = (double)recording->period_us / 1e6;

		if (recording->is_gperftools || recording->is_named || recording->is_base)
			continue;
		sums.has_wall |= recording->wall_clock;
		sums.has_cpu |= !recording->wall_clock;
		sums.sampled += (double)recording->periods * period;
		sums.periods += (double)recording->periods;
		sums.clocked += (double)recording->clocked_periods * period;
		sums.interrupts += (double)recording->interrupts;
		sums.elapsed += (double)recording->elapsed_us / 1e6;
		sums.agent += (double)recording->agent_us / 1e6;
		sums.used += (double)(recording->process_us -
				      MIN(recording->agent_us, recording->process_us)) /
			     1e6;
		for (size_t i = 0; i < LOSS_REASONS; i++)
			sums.lost[i] += (double)recording->lost[i] * period;
		if (recording->lost[LOSS_SIGNAL_BLOCKED])
			sums.blocked = recording;
	}
	return sums;
}

static void explain_losses(const struct accounts *sums, struct notices *notices)
{
	double gap = sums->used - sums->clocked;

	if (sums->lost[LOSS_BUFFER_FULL] > 0)
		notice(notices,
		       "%.2f s of samples were lost because the agent could not write them fast "
		       "enough; lower CPUPROFILE_FREQUENCY, or write to a faster disk",
		       sums->lost[LOSS_BUFFER_FULL]);
	if (sums->blocked)
		notice(notices,
		       "%.2f s went unsampled in threads that block signal %llu, such as thread "
		       "%llu; unblock it, or name one that they allow in CPUPROFILE_TIMER_SIGNAL",
		       sums->lost[LOSS_SIGNAL_BLOCKED], (unsigned long long)sums->blocked->signal,
		       (unsigned long long)sums->blocked->blocking_tid);
	if (sums->lost[LOSS_NO_TIMER] > 0)
		notice(notices,
		       "%.2f s went unsampled in threads that the system gave no timer; raise "
		       "`ulimit -i` (qemu-user has 32 timers in all)",
		       sums->lost[LOSS_NO_TIMER]);
	if (sums->lost[LOSS_FILTERED] > 0)
		notice(notices, "%.2f s of samples were discarded by the program's own filter",
		       sums->lost[LOSS_FILTERED]);
	if (!sums->has_wall &&
	    gap > MAX(NOISE_SECONDS, NOISE_PERIODS * sums->period) + NOISE_SHARE * sums->used)
		notice(notices,
		       "%.2f s (%.0f%%) of CPU time went unsampled, in threads that ended within "
		       "milliseconds or that blocked signals; a short thread can call "
		       "ProfilerRegisterThread()",
		       gap, percent(gap, sums->used));
}

static void account_for_time(const struct profile *profile, struct notices *notices)
{
	struct accounts sums = add_up(profile);
	/* After a kill, the last samples are newer than the last clock record. */
	double used = sums.used + sums.sampled - sums.clocked;

	for (size_t i = 0; i < LOSS_REASONS; i++)
		used += sums.lost[i];
	if (sums.has_cpu && sums.has_wall)
		notice(notices, "these profiles mix CPU time with wall-clock time, so their sums "
				"mean little");
	bool empty = !profile->total && sums.sampled <= 0;

	if (empty && (sums.has_cpu || sums.has_wall))
		notice(notices,
		       "there are no samples: the program used %.2f s of CPU time in %.2f s, and a "
		       "sample is taken for each %.4g s. To see where it waits, set "
		       "CPUPROFILE_REALTIME=1; for a short run, raise CPUPROFILE_FREQUENCY",
		       sums.used, sums.elapsed, sums.period);
	else if (empty)
		notice(notices,
		       "there are no samples: the program used too little CPU time, or did its "
		       "work in a forked child. To see where it waits, set CPUPROFILE_REALTIME=1");
	else if (sums.has_wall && sums.sampled > 0)
		notice(notices,
		       "sampled %.2f s of all threads' wall-clock time in %.2f s, at %.0f Hz (%.0f "
		       "Hz asked)",
		       sums.sampled, sums.elapsed, sums.interrupts / sums.sampled,
		       sums.periods / sums.sampled);
	else if (sums.sampled > 0)
		notice(notices,
		       "sampled %.2f s of %.2f s CPU time (%.1f%%), at %.0f Hz (%.0f Hz asked)",
		       sums.sampled, used, percent(sums.sampled, used),
		       sums.interrupts / sums.sampled, sums.periods / sums.sampled);
	explain_losses(&sums, notices);
}

static void account_for_heap(const struct profile *profile, bool compares_dumps,
			     struct notices *notices)
{
	size_t superseded = 0;

	EACH (recording, profile->recordings) {
		const struct heap_facts *heap = &recording->heap;

		superseded += recording->is_superseded;
		if (recording->is_superseded || recording->is_base)
			continue;
		if (heap->sample_interval)
			notice(notices,
			       "these are estimates: one allocation was sampled for each %llu "
			       "bytes",
			       (unsigned long long)heap->sample_interval);
		if (heap->dropped_objects)
			notice(notices,
			       "%s: %llu allocations of %llu bytes are not in it, as the agent's "
			       "tables were full; raise HEAP_PROFILE_MAX_MEMORY on the board",
			       recording->path, (unsigned long long)heap->dropped_objects,
			       (unsigned long long)heap->dropped_bytes);
	}
	if (superseded && !compares_dumps)
		notice(notices,
		       "%zu of %zu dumps are earlier ones of the same process, and are not added "
		       "to its last. --growth and --html compare them",
		       superseded, profile->recordings.count);
}

void accounts_give(const struct profile *profile, bool compares_dumps, struct notices *notices)
{
	EACH (recording, profile->recordings)
		if (recording->mappings > MAX_MAPPINGS)
			notice(notices,
			       "%s: it has more than %d mappings of code, which is the limit, so "
			       "the later ones have no names",
			       recording->path, MAX_MAPPINGS);
	if (profile->kind == KIND_CPU)
		account_for_time(profile, notices);
	else if (profile->kind == KIND_HEAP)
		account_for_heap(profile, compares_dumps, notices);
}
