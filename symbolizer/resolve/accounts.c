#include "resolve/accounts.h"

#include "base/text.h"
#include "profile/sizes.h"
#include "resolve/memory_accounts.h"

/* Timers start at a random phase and are checked once a tick, so small gaps are noise. */
#define NOISE_PERIODS 3
#define NOISE_SECONDS 0.03
#define NOISE_SHARE 0.03

#define SECONDS(seconds) seconds_text(seconds).text

/* In seconds, over all recordings. */
struct accounts {
	double sampled, lost[LOSS_REASONS];
	double used;    /* The program's CPU time, as of the last clock record. */
	double clocked; /* The time that was sampled or lost by then. */
	double elapsed, agent, interrupts, periods, period;
	const struct recording *blocked;
	bool has_cpu, has_wall;
};

static struct accounts add_up(const struct profile *profile)
{
	struct accounts sums = { .period = (double)profile->period_us / 1e6 };

	EACH (recording, profile->recordings) {
		double period = (double)recording->period_us / 1e6;

		if (!recording->has_times || recording->is_base || recording->capture)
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

/* After a kill, the last samples and losses are newer than the last clock record. */
static double time_used(const struct accounts *sums)
{
	double used = sums->used + sums->sampled - sums->clocked;

	for (size_t i = 0; i < LOSS_REASONS; i++)
		used += sums->lost[i];
	return used;
}

/* Samples and losses count in whole periods, so they can add up to more than was used. */
static double share_of_used(const struct accounts *sums, double seconds)
{
	return percent(seconds, MAX(seconds, time_used(sums)));
}

/* Every profile has small gaps, so these are reported only above the noise. */
static void explain_gaps(const struct accounts *sums, struct notices *notices)
{
	double noise = MAX(NOISE_SECONDS, NOISE_PERIODS * sums->period) + NOISE_SHARE * sums->used;
	double brief = sums->lost[LOSS_NEW_THREAD] + sums->lost[LOSS_ENDED_THREAD];
	double gap = sums->used - sums->clocked;

	if (brief > noise)
		notice(notices,
		       "%.2f s (%.0f%%) of CPU time went unsampled: %.2f s in new threads before "
		       "the "
		       "agent found them, and %.2f s in threads that ended before it could sample "
		       "them; a short thread can call ProfilerRegisterThread()",
		       brief, share_of_used(sums, brief), sums->lost[LOSS_NEW_THREAD],
		       sums->lost[LOSS_ENDED_THREAD]);
	if (gap > noise)
		notice(notices,
		       "%.2f s (%.0f%%) of CPU time went unsampled, and the profile does not say "
		       "why; the limits in the agent's manual list the known causes",
		       gap, share_of_used(sums, gap));
}

static void explain_losses(const struct accounts *sums, struct notices *notices)
{
	static const char *const causes[LOSS_REASONS] = {
		[LOSS_BUFFER_FULL] =
			"of samples were lost because the agent could not write them fast enough; "
			"lower CPUPROFILE_FREQUENCY, or write to a faster disk",
		[LOSS_NO_TIMER] =
			"went unsampled in threads that had no timer; raise `ulimit -i`, most of "
			"which the agent leaves to the program (qemu-user has 32 timers in all)",
		[LOSS_FILTERED] = "of samples were discarded by the program's own filter",
		[LOSS_STARVED] =
			"went unsampled while real-time threads kept the agent's thread from "
			"running; leave it a processor, or have each new thread call "
			"ProfilerRegisterThread()",
		[LOSS_SIGNAL_TAKEN] =
			"went unsampled while the program had replaced the agent's signal handler; "
			"unset CPUPROFILE_TIMER_SIGNAL, or name a signal that the program leaves "
			"alone",
		[LOSS_IN_AGENT] =
			"went unsampled while threads waited for the agent, as they do in "
			"ProfilerFlush() or a heap dump; that is the cost of profiling, and no "
			"work of the program's",
	};

	if (sums->lost[LOSS_KERNEL] > 0)
		notice(notices,
		       "%s (%.0f%%) of CPU time was in the kernel, and is in no stack; "
		       "CPUPROFILE_CLOCK=user samples only the rest, so that it interrupts no "
		       "system call",
		       SECONDS(sums->lost[LOSS_KERNEL]),
		       share_of_used(sums, sums->lost[LOSS_KERNEL]));
	if (sums->blocked)
		notice(notices,
		       "%s went unsampled in threads that block signal %llu, such as thread "
		       "%llu; unblock it, or name one that they allow in CPUPROFILE_TIMER_SIGNAL",
		       SECONDS(sums->lost[LOSS_SIGNAL_BLOCKED]),
		       (unsigned long long)sums->blocked->signal,
		       (unsigned long long)sums->blocked->blocking_tid);
	for (size_t i = 0; i < LOSS_REASONS; i++)
		if (causes[i] && sums->lost[i] > 0)
			notice(notices, "%s %s", SECONDS(sums->lost[i]), causes[i]);
	if (!sums->has_wall)
		explain_gaps(sums, notices);
}

static void tell_cpu_time(const struct accounts *sums, struct notices *notices)
{
	const double used = time_used(sums), rate = sums->interrupts / sums->sampled,
		     asked = sums->periods / sums->sampled;

	if (sums->sampled <= (1 + NOISE_SHARE) * used)
		notice(notices, "sampled %s of %s CPU time (%.1f%%), at %.0f Hz (%.0f Hz asked)",
		       SECONDS(sums->sampled), SECONDS(used), share_of_used(sums, sums->sampled),
		       rate, asked);
	else
		notice(notices,
		       "sampled %s of %s CPU time, at %.0f Hz (%.0f Hz asked). The samples "
		       "overstate the time, and each counts as a whole period; for a short run "
		       "or short threads, raise CPUPROFILE_FREQUENCY",
		       SECONDS(sums->sampled), SECONDS(used), rate, asked);
}

static void account_for_time(const struct profile *profile, struct notices *notices)
{
	struct accounts sums = add_up(profile);

	if (sums.has_cpu && sums.has_wall)
		notice(notices, "these profiles mix CPU time with wall-clock time, so their sums "
				"mean little");
	bool empty = !profile->total && sums.sampled <= 0 && !profile->captures.count;

	if (empty && sums.elapsed > 0)
		notice(notices,
		       "there are no samples: the program used %s of CPU time in %s, and a "
		       "sample is taken for each %.4g s. To see where it waits, record "
		       "with crossprof-agent --waits; for a short run, raise CPUPROFILE_FREQUENCY",
		       SECONDS(sums.used), SECONDS(sums.elapsed), sums.period);
	else if (empty && (sums.has_cpu || sums.has_wall))
		notice(notices,
		       "there are no samples: the profile ends before the agent's first record of "
		       "time, as it does after an immediate crash. To see where a program crashes, "
		       "use crossprof-agent --catch-crashes");
	else if (empty)
		notice(notices,
		       "there are no samples: the program used too little CPU time, or did its "
		       "work in a forked child. To see where it waits, record with "
		       "crossprof-agent --waits");
	else if (sums.has_wall && sums.sampled > 0)
		notice(notices,
		       "sampled %s of all threads' wall-clock time in %s, at %.0f Hz (%.0f "
		       "Hz asked)",
		       SECONDS(sums.sampled), SECONDS(sums.elapsed), sums.interrupts / sums.sampled,
		       sums.periods / sums.sampled);
	else if (sums.sampled > 0)
		tell_cpu_time(&sums, notices);
	explain_losses(&sums, notices);
}

static void account_for_heap(const struct profile *profile, bool compares_dumps,
			     struct notices *notices)
{
	size_t superseded = 0;

	EACH (recording, profile->recordings) {
		const struct heap_facts *heap = &recording->heap;

		superseded += recording->is_superseded && !recording->lacks_peak;
		if (recording->is_superseded || recording->is_base)
			continue;
		if (heap->sample_interval)
			notice(notices,
			       "these are estimates: one allocation was sampled for each %llu "
			       "bytes",
			       (unsigned long long)heap->sample_interval);
		if (heap->dropped_objects)
			notice(notices,
			       "%s: %llu allocation%s of %llu bytes %s not in it, as the agent's "
			       "tables were full; raise HEAP_PROFILE_MAX_MEMORY on the board",
			       recording->path, (unsigned long long)heap->dropped_objects,
			       plural_s(heap->dropped_objects),
			       (unsigned long long)heap->dropped_bytes,
			       heap->dropped_objects == 1 ? "is" : "are");
	}
	/* The last dump has the highest peak, and no use is left for the others. */
	if (superseded && !compares_dumps && !profile->kind.is_at_peak)
		notice(notices,
		       "%zu of %zu dumps are earlier ones of the same process, and are not added "
		       "to its last. --growth and --html compare them",
		       superseded, profile->recordings.count);
	memory_accounts_give(profile, notices);
}

static void give_notes(const struct profile *profile, struct notices *notices)
{
	static const char *const texts[NOTE_KINDS] = {
		[NOTE_NO_EXIT] =
			"the program's last thread ended without calling exit, by a bare system "
			"call "
			"or a seccomp filter. The process was given its first thread's status",
		[NOTE_LEFT_LAST_THREAD] =
			"it ends early. The program's first thread had ended and its last had a "
			"seccomp filter, so the agent left, to keep the exit status true",
		[NOTE_LEFT_FOR_BROADCAST] =
			"it ends early. The program waited for every thread to answer a signal, as "
			"libpsx and musl before 1.1.22 do to change ids, so the agent left. Start "
			"the profile after that, with ProfilerStart()",
		[NOTE_OWN_FILTER] =
			"the program added a seccomp filter, so children that it forked after that "
			"are not profiled. If it died of SIGSYS, allow the calls that the manual's "
			"page on safety lists",
		[NOTE_REAL_TIME] =
			"the agent's thread kept the program's real-time policy, and may have "
			"delayed it. If the seccomp filter allows sched_setscheduler, set "
			"CROSSPROF_TRUST_SECCOMP=1",
		[NOTE_CROWDED] = "the program had so many threads that some were sampled less "
				 "often than was "
				 "asked, to bound the cost. Their samples count for more, so times "
				 "stay true "
				 "on average",
		[NOTE_TOO_MANY_MODULES] = "the agent had no room to list all of the program's "
					  "libraries, so some code "
					  "is [unknown]",
		[NOTE_DEEP_BINDING] =
			"a library calls the allocator past the agent, as with RTLD_DEEPBIND. What "
			"it allocates is missing, and what it frees still counts as in use",
		[NOTE_NO_VERDICT] =
			"the leak check gave no verdict, and said why on the board. These blocks "
			"were not reached, but may be no leaks",
	};

	for (unsigned kind = 0; kind < NOTE_KINDS; kind++) {
		EACH (recording, profile->recordings) {
			if (recording->notes >> kind & 1 && !recording->is_base) {
				notice(notices, "%s: %s", recording->path, texts[kind]);
				break;
			}
		}
	}
}

void accounts_give(const struct profile *profile, bool compares_dumps, struct notices *notices)
{
	EACH (recording, profile->recordings)
		if (recording->mappings > MAX_MAPPINGS)
			notice(notices,
			       "%s: it has more than %d mappings of code, which is the limit, so "
			       "the later ones have no names",
			       recording->path, MAX_MAPPINGS);
	give_notes(profile, notices);
	if (profile->kind.is_time)
		account_for_time(profile, notices);
	else if (profile->kind.is_allocations)
		account_for_heap(profile, compares_dumps, notices);
}
