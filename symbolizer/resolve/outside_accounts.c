#include "resolve/outside_accounts.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/processes.h"
#include "profile/sizes.h"
#include "shared/outside_records.h"

/* Each thread leaves up to a period unsampled, so a small gap is noise. */
#define NOISE_SHARE 0.03
#define NOISE_SAMPLES 3
#define NOTABLE_GAP 0.1 /* Of the time of all cores. */

/* Over all the files. An amount is in seconds for a clock, and in events for a counter. */
struct accounts {
	const struct profile *profile;
	struct notices *notices;
	struct pool pool;
	const struct capture *first;
	double sampled, kernel, idle, own, unsampled; /* Amounts. */
	double idle_task; /* The part of `sampled` that perf charged to idle processors. */
	double samples, lost, seconds;
	double core_seconds;
	size_t processes;
	uint64_t notes;
	bool is_whole_board, has_one_rate, is_excerpt;
};

static void add_captures(struct accounts *sums)
{
	EACH (capture, sums->profile->captures) {
		const double weight =
			sums->profile->kind.is_time ? (double)capture->period_us / 1e6 : 1;

		if (capture->is_base)
			continue;
		sums->first = sums->first ? sums->first : capture;
		sums->is_whole_board &= capture->is_whole_board;
		sums->has_one_rate &=
			capture->period_us && capture->period_us == sums->first->period_us;
		sums->seconds += (double)(capture->to_us - capture->from_us) / 1e6;
		sums->core_seconds +=
			(double)capture->cores * (double)(capture->to_us - capture->from_us) / 1e6;
		sums->idle += weight * (double)capture->idle;
		sums->own += weight * (double)capture->own;
		sums->unsampled += weight * (double)capture->unsampled;
		sums->lost += (double)capture->lost;
		sums->notes |= capture->notes;
	}
}

static void add_samples(struct accounts *sums)
{
	const struct profile *profile = sums->profile;
	const bool is_time = profile->kind.is_time;
	struct map pids = { 0 };

	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];
		const struct process_facts *process = &profile->processes.at[sample->process];
		const double amount = is_time ? (double)sample->values[TIME_MICROSECONDS] / 1e6
					      : (double)sample->values[COUNTER_EVENTS];

		if (recording->is_base || !recording->capture || sample->tally)
			continue;
		sums->sampled += amount;
		sums->kernel += sample_is_in_kernel(profile, sample) ? amount : 0;
		sums->samples += (double)sample->values[is_time ? TIME_PERIODS : COUNTER_SAMPLES];
		if (!process->pid && capture_of_recording(profile, recording)->is_perf_data)
			sums->idle_task += amount;
		/* What stands for interrupts, or for processes that have gone, has no pid. */
		if (process->pid)
			map_add(&pids, process->pid, 0);
	}
	sums->processes = pids.count;
	map_deinit(&pids);
}

static const char *amount_text(struct accounts *sums, double amount)
{
	return sums->profile->kind.is_time
		       ? pool_intern(&sums->pool, seconds_text(amount).text)
		       : pool_format(&sums->pool, "%.0f %s", amount, sums->profile->kind.name);
}

/* Such as ", over 10.00 s on the whole board (2 cores), at 100 Hz". */
static const char *scope_text(struct accounts *sums)
{
	const struct capture *first = sums->first;
	const char *text = sums->seconds > 0
				   ? pool_format(&sums->pool, ", %s %s",
						 sums->is_excerpt ? "in a part of" : "over",
						 seconds_text(sums->seconds).text)
				   : "";

	if (sums->is_whole_board)
		text = pool_format(&sums->pool, "%s on the whole board", text);
	if (sums->is_whole_board && first->cores)
		text = pool_format(&sums->pool, "%s (%" PRIu64 " core%s)", text, first->cores,
				   first->cores == 1 ? "" : "s");
	if (sums->has_one_rate)
		text = pool_format(&sums->pool, "%s, at %.0f Hz", text,
				   1e6 / (double)first->period_us);
	return text;
}

static bool is_without_kernel(const struct accounts *sums)
{
	return sums->first->is_user_time || sums->notes & OUTSIDE_KERNEL_DENIED;
}

static void tell_sampled(struct accounts *sums)
{
	const double share = percent(sums->kernel, sums->sampled);
	const char *kernel =
		sums->first->method == OUTSIDE_PTRACE && !is_without_kernel(sums)
			? pool_format(&sums->pool, "; %.1f%% is in system calls", share)
		: sums->kernel > 0 || !(sums->first->is_perf_data || is_without_kernel(sums))
			? pool_format(&sums->pool, "; %.1f%% is in the kernel", share)
			: "";

	notice(sums->notices, "sampled %s %s %zu process%s%s%s", amount_text(sums, sums->sampled),
	       sums->profile->kind.is_time
		       ? "of CPU time in"
		       : pool_format(&sums->pool, "with %.0f sample%s, in", sums->samples,
				     sums->samples == 1 ? "" : "s"),
	       sums->processes, sums->processes == 1 ? "" : "es", scope_text(sums), kernel);
}

static void tell_empty(struct accounts *sums)
{
	const char *time = sums->seconds > 0 ? pool_format(&sums->pool, " in %s",
							   seconds_text(sums->seconds).text)
					     : "";
	const char *rate = sums->first->is_perf_data ? "-F" : "--frequency";

	if (sums->notes & OUTSIDE_NEVER_FIRED || sums->lost > 0)
		notice(sums->notices, "there are no samples%s", time);
	else if (sums->first->method == OUTSIDE_PROC)
		notice(sums->notices,
		       "there are no CPU samples: without perf events, taking them would have "
		       "disturbed the waits. --waits shows those, and each thread's running time");
	else if (sums->profile->kind.has_waits)
		notice(sums->notices,
		       "there are no CPU samples%s: the processes used too little CPU time. "
		       "--waits "
		       "shows where they waited",
		       time);
	else if (!sums->profile->kind.is_time)
		notice(sums->notices,
		       "there are no samples: too few %s were counted%s. Record for longer, or "
		       "under load",
		       sums->profile->kind.name, time);
	else if (sums->is_whole_board && sums->idle > 0)
		notice(sums->notices,
		       "there are no samples%s: the board was idle. Record while it is under load, "
		       "or raise %s",
		       time, rate);
	else
		notice(sums->notices,
		       "there are no samples%s: the processes used too little CPU time. Record for "
		       "longer, or raise %s. To see where they wait, record with %s--waits",
		       time, rate, sums->first->is_perf_data ? "crossprof-agent " : "");
}

/* With an excerpt, the samples that a share would be of are not all there. */
static const char *share_text(struct accounts *sums, double part, double all)
{
	return sums->is_excerpt ? "" : pool_format(&sums->pool, " (%.1f%%)", percent(part, all));
}

static const char *part_text(struct accounts *sums, double amount)
{
	return pool_format(
		&sums->pool, "%s%s", amount_text(sums, amount),
		share_text(sums, amount, sums->sampled + sums->idle + sums->own + sums->unsampled));
}

/* It begins each line of the files' own totals. */
static const char *extent_text(const struct accounts *sums)
{
	return sums->is_excerpt ? "in the whole recording, " : "";
}

static void tell_left_out(struct accounts *sums)
{
	const bool has_idle = sums->idle > 0, has_own = sums->own > 0;

	if (has_idle || has_own)
		notice(sums->notices, "%sleft out of the percentages: %s%s%s%s%s",
		       extent_text(sums), has_idle ? part_text(sums, sums->idle) : "",
		       !has_idle                     ? ""
		       : sums->profile->kind.is_time ? " of idle time"
						     : " on idle processors",
		       has_idle && has_own ? ", and " : "",
		       has_own ? part_text(sums, sums->own) : "",
		       has_own ? " in crossprof-agent itself" : "");
}

static const char *why_unsampled(const struct accounts *sums)
{
	const bool is_per_thread = sums->notes & OUTSIDE_CLOCK_PER_THREAD;

	if (is_without_kernel(sums))
		return is_per_thread || sums->first->method == OUTSIDE_PTRACE
			       ? ": that is the time in the kernel, and any in short threads"
			       : ": that is the time in the kernel";
	if (!is_per_thread)
		return ", although the kernel counted it for these processes";
	return sums->profile->kind.is_time
		       ? ", although the kernel counted it. Each thread had its own clock, which "
			 "misses one that runs for less than a period. For those, raise "
			 "--frequency, or record with --all"
		       : ", although the kernel counted them. Each thread had its own counter, "
			 "which misses the events after the thread's last sample. For those, raise "
			 "--frequency (or lower --period), or record with --all";
}

/* A counter's profile does not say whether its period was fixed. */
static const char *remedy_for_losses(const struct accounts *sums)
{
	const bool is_time = sums->profile->kind.is_time;

	if (sums->first->is_perf_data)
		return is_time ? "lower perf's -F, or raise its -m"
			       : "lower perf's -F (or raise its -c), or raise its -m";
	return is_time ? "lower --frequency, or write to a faster disk"
		       : "lower --frequency (or raise --period), or write to a faster disk";
}

static void tell_losses(struct accounts *sums)
{
	const double noise =
		NOISE_SHARE * sums->sampled + NOISE_SAMPLES * sums->sampled / MAX(sums->samples, 1);

	if (sums->lost > 0)
		notice(sums->notices, "%s%.0f sample%s lost because a buffer was full%s; %s",
		       extent_text(sums), sums->lost, sums->lost > 1 ? "s were" : " was",
		       share_text(sums, sums->lost, sums->lost + sums->samples),
		       remedy_for_losses(sums));
	/* Without the kernel, its time is unsampled too, and that note gives the remedy. */
	if (sums->unsampled > noise)
		notice(sums->notices, "%s%s went unsampled%s", extent_text(sums),
		       part_text(sums, sums->unsampled), why_unsampled(sums));
}

static void tell_idle_task(struct accounts *sums)
{
	if (sums->idle_task > 0)
		notice(sums->notices,
		       "%.1f%% of it is in the idle task, which counts as in perf; "
		       "--process='^(?!swapper)' leaves it out",
		       percent(sums->idle_task, sums->sampled));
}

/* On a whole board, each tick of each core's clock should be in some figure. */
static void tell_gap(struct accounts *sums)
{
	const double period = (double)sums->first->period_us / 1e6;
	const double gap = sums->core_seconds - sums->sampled - sums->idle - sums->own -
			   sums->unsampled - sums->lost * period;

	if (sums->is_whole_board && sums->has_one_rate && !sums->is_excerpt &&
	    !sums->first->is_perf_data &&
	    !(sums->notes & (OUTSIDE_KERNEL_DENIED | OUTSIDE_THROTTLED)) &&
	    gap > NOTABLE_GAP * sums->core_seconds +
			    NOISE_SAMPLES * period * (double)sums->first->cores)
		notice(sums->notices,
		       "%.2f s (%.0f%%) of the cores' time is in no figure, as their clocks gave "
		       "no sample for it",
		       gap, percent(gap, sums->core_seconds));
}

static const struct {
	uint64_t note;
	const char *text;
} notes[] = {
	{ OUTSIDE_NEVER_FIRED,
	  "the counter never fired. The processor may not count this event, or the device "
	  "tree may give its PMU no interrupt; --event=cpu-clock needs neither" },
	{ OUTSIDE_KERNEL_DENIED,
	  "only user code was sampled, for lack of permission, so the kernel's share is in "
	  "no figure. Record as root, or set kernel.perf_event_paranoid to 1" },
	{ OUTSIDE_KALLSYMS_HIDDEN,
	  "kernel functions have no names, as /proc/kallsyms hid their addresses. Record "
	  "as root, with kernel.kptr_restrict set to 0 or 1" },
	{ OUTSIDE_NO_KALLSYMS, "kernel functions have no names, as the board had no "
			       "/proc/kallsyms. Build its kernel with CONFIG_KALLSYMS" },
	{ OUTSIDE_THROTTLED, "the kernel lowered the rate because sampling took too long, "
			     "so some figures are too low. Record at a lower frequency" },
	{ OUTSIDE_LOST_MAPPINGS,
	  "records of mappings were lost, so the samples of those moments are [unknown]. "
	  "That happens when the recorder is kept from running, or a core comes online. If "
	  "real-time threads keep it waiting, start it under chrt" },
	{ OUTSIDE_NOT_FOLLOWED, "a process could not be followed, as it was another user's "
				"or ran a setuid program, "
				"so its stacks are unknown or its later samples missing. "
				"Record as root, with --all" },
	{ OUTSIDE_MISSED_PERIODS, "the cores' clocks missed over a tenth of their periods, "
				  "so the times are too low. "
				  "Record at a lower frequency" },
	{ OUTSIDE_SHARED_COUNTER,
	  "the counter was shared with another user and ran only part of the time, so the "
	  "counts are too low. Stop the other profiler, or the NMI watchdog" },
	{ OUTSIDE_SMALL_BUFFERS,
	  "the limit on locked memory made the buffers smaller, which can lose samples. "
	  "Record as root, or raise `ulimit -l` or kernel.perf_event_mlock_kb" },
};

const char *outside_accounts_kernel_names(const struct capture *capture)
{
	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (capture->notes & notes[i].note &
		    (OUTSIDE_KALLSYMS_HIDDEN | OUTSIDE_NO_KALLSYMS))
			return notes[i].text;
	return NULL;
}

static void tell_notes(const struct accounts *sums)
{
	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (sums->notes & notes[i].note)
			notice(sums->notices, "%s", notes[i].text);
	if (sums->first->method == OUTSIDE_PTRACE)
		notice(sums->notices, "it was recorded through /proc and ptrace, so it has no "
				      "kernel frames. Those need perf events (CONFIG_PERF_EVENTS), "
				      "and the permission to use them");
}

void outside_accounts_give(const struct profile *profile, bool is_excerpt, struct notices *notices)
{
	struct accounts sums = { .profile = profile,
				 .notices = notices,
				 .is_whole_board = true,
				 .has_one_rate = true,
				 .is_excerpt = is_excerpt };

	add_captures(&sums);
	if (!sums.first || !(profile->kind.is_time || profile->kind.is_counter))
		return;
	add_samples(&sums);
	if (sums.samples > 0 || sums.sampled > 0)
		tell_sampled(&sums);
	else if (!is_excerpt)
		tell_empty(&sums);
	tell_idle_task(&sums);
	tell_left_out(&sums);
	tell_losses(&sums);
	tell_gap(&sums);
	tell_notes(&sums);
	pool_deinit(&sums.pool);
}

void outside_accounts_give_naming(const struct profile *profile, struct notices *notices)
{
	struct accounts sums = { .profile = profile, .notices = notices };

	add_captures(&sums);
	sums.notes &= OUTSIDE_KALLSYMS_HIDDEN | OUTSIDE_NO_KALLSYMS | OUTSIDE_LOST_MAPPINGS |
		      OUTSIDE_NOT_FOLLOWED | OUTSIDE_SMALL_BUFFERS;
	if (sums.first)
		tell_notes(&sums);
}
