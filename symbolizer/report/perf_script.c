/*
 * --perf-script: each sample with its time, as `perf script -F +pid` prints it. Firefox Profiler,
 * Perfetto and speedscope each read that loose format by their own patterns. What is written here
 * is what all three read correctly.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/kernel.h"
#include "report/formats.h"

#define MAX_REPEATS 1000
#define ANONYMOUS "(anonymous namespace)"

struct record {
	const struct entry *entry;
	uint64_t time_us, period;
};

typedef VECTOR(struct record) record_list;

struct script {
	const struct view *view;
	const char *event;
	record_list records;
	const char **frame_lines, **thread_fields; /* By index. Each is null until it is needed. */
	struct pool pool;
};

static int compare_records(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	return x->time_us != y->time_us ? COMPARE(x->time_us, y->time_us)
					: COMPARE(x->entry, y->entry);
}

static const char *event_name(const struct view *view)
{
	const struct profile *profile = view->profile;

	if (view_is_of_waits(view))
		return "offcpu-time";
	if (!profile->kind.is_time)
		return profile->kind.name;
	return profile->recordings.at->wall_clock ? "wall-clock" : "cpu-clock";
}

/* In perf's units: nanoseconds of a clock, or events of a counter. */
static uint64_t period_of(const struct view *view, const struct sample *sample)
{
	const struct profile_kind *kind = &view->profile->kind;

	if (!kind->is_time)
		return (uint64_t)sample->values[kind->default_type];
	return (uint64_t)sample->values[sample->tally ? WAITS_MICROSECONDS : TIME_MICROSECONDS] *
	       1000;
}

/* Each file counts from its own start, but a parent and its children belong on one axis. */
static record_list list_samples(const struct view *view)
{
	const struct profile *profile = view->profile;
	uint64_t first_us = UINT64_MAX;
	record_list samples = { 0 };

	EACH (recording, profile->recordings)
		if (recording->unix_time_us)
			first_us = MIN(first_us, recording->unix_time_us);
	EACH (entry, view->entries) {
		const struct sample *sample = entry->sample;
		const uint64_t start_us = profile->recordings.at[sample->recording].unix_time_us;
		const uint64_t period = period_of(view, sample);

		if (period)
			*PUSH(samples) = (struct record){
				entry, sample->time_us + (start_us ? start_us - first_us : 0),
				period
			};
	}
	SORT(samples, compare_records);
	return samples;
}

/* The viewers count records and ignore their periods. So a sample that stands for several periods
 * of a clock becomes as many records, in the time that its thread has run since its last one. */
static void add_records(struct script *script, struct record sample, uint64_t last_us)
{
	const struct profile *profile = script->view->profile;
	const struct sample *counted = sample.entry->sample;
	const uint64_t count =
		profile->kind.is_time && !counted->tally
			? (uint64_t)MAX(MIN(counted->values[TIME_PERIODS], MAX_REPEATS), 1)
			: 1;
	const uint64_t step_us = MIN(sample.period / 1000, sample.time_us - last_us) / count;

	for (uint64_t left = count; left--;)
		*PUSH(script->records) =
			(struct record){ sample.entry, sample.time_us - left * step_us,
					 sample.period / count +
						 (left ? 0 : sample.period % count) };
}

static void list_records(struct script *script)
{
	uint64_t *last_us = allocate(script->view->profile->threads.count, sizeof(*last_us));
	record_list samples = list_samples(script->view);

	EACH (sample, samples) {
		uint64_t *last = &last_us[sample->entry->sample->thread];

		add_records(script, *sample, *last);
		*last = sample->time_us;
	}
	SORT(script->records, compare_records);
	RELEASE(samples);
	free(last_us);
}

/* A line that begins with # is a comment, and a file that begins with { is JSON. speedscope takes
 * the first number after a space for the thread's id. */
static const char *thread_field(struct script *script, const struct thread *thread)
{
	const char *visible =
		text_visible(&script->pool, *thread->name ? thread->name : UNNAMED_PROCESS,
			     strchr("#{", *thread->name) ? "#{" : "");
	char *name = string_format("%s", visible);

	for (char *at = name; *at; at++)
		if (*at == ' ' && (at == name || isdigit((unsigned char)at[1])))
			*at = '_';

	const char *field = pool_format(&script->pool, "%-2s %" PRIu64 "/%" PRIu64, name,
					thread->pid, thread->tid);

	free(name);
	return field;
}

/* Firefox Profiler drops a frame that begins with a parenthesis. All three take a name's last +
 * for the start of an offset, and would make one function of all that a library has unnamed. */
static const char *symbol_field(struct pool *pool, const char *name)
{
	if (starts_with(name, ANONYMOUS))
		name = pool_format(pool, "{anonymous}%s", name + strlen(ANONYMOUS));
	return pool_format(pool, "%s%s", text_visible(pool, name, *name == '(' ? "(" : ""),
			   strchr(name, '+') ? "+0x0" : "");
}

static const char *frame_line(struct script *script, uint32_t step)
{
	const struct view *view = script->view;
	const struct location *location = view_location(view, step);
	const char *module = "[unknown]";
	uint64_t address = location->pc < PC_FIRST_MARKER ? location->pc : 0;

	if (location->mapping != NO_MAPPING) {
		module = view->profile->mappings.at[location->mapping].path;
		if (strcmp(module, KERNEL_MODULE) == 0)
			module = "[kernel.kallsyms]";
		else
			address = location->vaddr;
	}
	return pool_format(
		&script->pool, "\t%16" PRIx64 " %s (%s)\n", address,
		symbol_field(&script->pool, view_name(view, view_frame(view, step)->function)),
		text_visible(&script->pool, module, " ()"));
}

static void print_record(FILE *out, struct script *script, const struct record *record)
{
	const struct view *view = script->view;
	const uint32_t thread = record->entry->sample->thread;

	if (!script->thread_fields[thread])
		script->thread_fields[thread] =
			thread_field(script, &view->profile->threads.at[thread]);
	fprintf(out, "%s %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s:\n",
		script->thread_fields[thread], record->time_us / 1000000, record->time_us % 1000000,
		record->period, script->event);
	for (uint32_t step = record->entry->step; step != NO_STEP;
	     step = view->steps.at[step].caller) {
		const char **line = &script->frame_lines[view->steps.at[step].frame];

		if (!*line)
			*line = frame_line(script, step);
		fputs(*line, out);
	}
	fputc('\n', out);
}

static bool check_times(const struct profile *profile, struct error *err)
{
	EACH (recording, profile->recordings)
		if (!recording->has_times && !profile->kind.is_backtrace)
			return fail(err,
				    "%s: its samples have no times, which --perf-script needs. "
				    "speedscope also reads --collapsed and --proto",
				    recording->path);
	return true;
}

bool perf_script_write(FILE *out, const struct report *report, struct error *err)
{
	const struct profile *profile = report->profile;

	if (!check_times(profile, err))
		return false;

	struct script script = {
		.view = &report->view,
		.event = event_name(&report->view),
		.frame_lines = allocate(profile->frames.count, sizeof(char *)),
		.thread_fields = allocate(profile->threads.count, sizeof(char *)),
	};

	if (view_is_of_waits(script.view))
		notice(report->notices,
		       "each wait's length is in its period, which most viewers ignore. To see "
		       "where the time went, use --collapsed or --html");
	list_records(&script);
	EACH (record, script.records)
		print_record(out, &script, record);
	RELEASE(script.records);
	free(script.frame_lines);
	free(script.thread_fields);
	pool_deinit(&script.pool);
	return true;
}
