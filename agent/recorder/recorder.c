#include "recorder/recorder.h"

#include "recorder/source.h"
#include "recorder/targets.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define STEP_US (1000000 / RECORDER_STEPS_PER_SECOND)

struct recorder {
	struct recorder_settings settings;
	struct recording recording;
	const struct source *source;
	void *state;
	uint64_t start_us, end_us; /* `end_us` is 0 if there is no duration. */
	bool has_started;
};

static bool open_source(struct recorder *recorder, struct source_offer *offer)
{
	const struct recorder_settings *settings = &recorder->settings;
	const bool may_fall_back = settings->waits || (settings->pid_count &&
						       text_equal(settings->event, "cpu-clock"));
	const struct source *const sources[] = { &perf_source,
						 settings->waits ? &proc_source : &ptrace_source };

	for (size_t i = 0; i < COUNT(sources); i++) {
		*offer = (struct source_offer){ 0 };
		recorder->source = sources[i];

		const enum source_verdict verdict = sources[i]->open(&recorder->recording, offer);

		if (verdict != SOURCE_UNAVAILABLE)
			return verdict == SOURCE_READY;
		say("%s. %s.", offer->cause, offer->remedy);
		if (!may_fall_back) {
			say("without perf events, only --pid and --outside work, and they sample "
			    "only CPU time.");
			break;
		}
	}
	return false;
}

static void start(struct recorder *recorder)
{
	const uint64_t duration = recorder->settings.duration_us;

	recording_start(&recorder->recording);
	recorder->source->start(recorder->state);
	recorder->has_started = true;
	recorder->end_us = duration ? sys_now() + duration : 0;
}

struct recorder *recorder_open(const struct recorder_settings *settings)
{
	struct recorder *recorder = allocate(sizeof(*recorder));
	struct source_offer offer;

	recorder->settings = *settings;
	recorder->recording.settings = &recorder->settings;
	if (!targets_check(&recorder->settings) || !open_source(recorder, &offer))
		return NULL;
	recorder->state = offer.state;
	if (!recording_open(&recorder->recording, recorder->source->method, &offer.event)) {
		recorder->source->close(recorder->state);
		return NULL;
	}
	targets_mention_children(&recorder->settings);
	recorder->start_us = sys_now() + settings->delay_us;
	if (!settings->delay_us)
		start(recorder);
	say("writing %s%s", settings->output,
	    settings->child || settings->duration_us ? "" : ". Press Ctrl-C to stop.");
	return recorder;
}

static uint32_t step_until(uint64_t end_us)
{
	const uint64_t now = sys_now();

	return end_us <= now ? 0 : end_us - now < STEP_US ? (uint32_t)(end_us - now) : STEP_US;
}

static bool wait_for_start(struct recorder *recorder)
{
	const uint32_t step = step_until(recorder->start_us);

	if (!step)
		start(recorder);
	else if (recorder->source->follow)
		return recorder->source->follow(recorder->state, step);
	else
		sys_poll_for(NULL, 0, step);
	return !step || targets_are_alive(&recorder->settings);
}

bool recorder_step(struct recorder *recorder)
{
	if (!recorder->has_started)
		return wait_for_start(recorder);

	const uint32_t step = recorder->end_us ? step_until(recorder->end_us) : STEP_US;

	return step && recorder->source->step(recorder->state, step) &&
	       recording_flush(&recorder->recording);
}

bool recorder_close(struct recorder *recorder, bool keep)
{
	struct recording *recording = &recorder->recording;

	recorder->source->close(recorder->state);
	if (!recording_close(recording, keep))
		return false;
	if (!keep)
		return true;

	const size_t lost = (size_t)(recording->lost + recording->totals.lost);
	const size_t samples = (size_t)recording->samples, waits = (size_t)recording->waits;

	if (recorder->settings.waits)
		say("wrote %zu sample%s and %zu wait%s to %s. Read it with crossprof --waits, or "
		    "--locks.",
		    samples, plural(samples), waits, plural(waits), recorder->settings.output);
	else
		say("wrote %zu sample%s to %s", samples, plural(samples),
		    recorder->settings.output);
	if (lost)
		say("%zu %s lost, because the recorder fell behind. %s, or write to a faster disk.",
		    lost, lost == 1 ? "sample was" : "samples were",
		    recorder->settings.period ? "Raise --period" : "Lower --frequency");
	return true;
}
