#include "perf/perf.h"

#include "perf/notices.h"
#include "perf/order.h"
#include "perf/vdso.h"
#include "shared/outside_records.h"

#define KSYMBOL_IS_BPF 1
#define KSYMBOL_IS_GONE 1

/* The second pass, in which the records take effect in order of time. */
struct replay {
	const struct perf_events *events;
	struct perf_tasks tasks;
	struct kernel_code kernel;
	struct perf_sampler sampler;
	struct map last_counts;
};

static void take_sample(struct replay *replay, const struct perf_record *record)
{
	struct perf_sample sample;
	struct perf_shares shares = { replay->events, &replay->last_counts, &sample, 0 };
	uint64_t period;

	if (!perf_sample_decode(replay->events, record, &sample))
		return;
	for (const struct perf_event *event; (event = perf_shares_next(&shares, &period));)
		if (event->is_chosen)
			perf_sampler_take(&replay->sampler, &sample, period);
}

static void take_mapping(struct replay *replay, const struct perf_record *record)
{
	struct perf_mmap mmap;

	if (!perf_mmap_decode(record, &mmap))
		return;
	if (perf_mode_of(record) == PERF_MODE_KERNEL)
		kernel_code_map(&replay->kernel, mmap.path, mmap.start, mmap.end - mmap.start,
				mmap.offset);
	else
		perf_tasks_map(&replay->tasks, &mmap);
}

/* The kernel tells of the code that it makes, such as BPF programs. */
static void take_kernel_symbol(struct replay *replay, const struct perf_record *record)
{
	struct cursor in = { .bytes = record->body };
	const uint64_t start = cursor_unsigned(&in, 8), size = cursor_unsigned(&in, 4);
	const uint64_t type = cursor_unsigned(&in, 2), flags = cursor_unsigned(&in, 2);
	const char *name = cursor_string(&in);

	if (!in.bad)
		kernel_code_name(&replay->kernel, start, size, flags & KSYMBOL_IS_GONE ? "" : name,
				 type == KSYMBOL_IS_BPF ? "bpf" : "");
}

static void take_record(void *replay, const struct perf_record *record)
{
	if (record->type == PERF_SAMPLE)
		take_sample(replay, record);
	else if (record->type == PERF_MMAP || record->type == PERF_MMAP2)
		take_mapping(replay, record);
	else if (record->type == PERF_KSYMBOL)
		take_kernel_symbol(replay, record);
	else
		perf_tasks_take(&((struct replay *)replay)->tasks, record);
}

/* Returns false if the record cannot change the report. */
static bool find_time(const struct perf_events *events, const struct perf_record *record,
		      uint64_t *time)
{
	struct perf_sample sample;

	switch (record->type) {
	case PERF_SAMPLE:
		if (!perf_sample_decode(events, record, &sample))
			return false;
		*time = sample.time;
		return sample.event->is_chosen || sample.counts.size;
	case PERF_MMAP:
	case PERF_MMAP2:
		/* Nothing runs in data, so the code that it replaces may as well stay. */
		if (record->misc & PERF_MMAP_IS_DATA || perf_mode_of(record) > PERF_MODE_USER)
			return false;
		/* fallthrough */
	case PERF_COMM:
	case PERF_FORK:
	case PERF_EXIT:
	case PERF_KSYMBOL:
		*time = perf_record_time(events, record);
		return true;
	default:
		return false;
	}
}

static void replay_records(struct replay *replay, struct perf_stream stream)
{
	struct perf_order order = { .take = take_record, .arg = replay };
	uint64_t time;

	for (struct perf_record record; perf_stream_next(&stream, &record);) {
		if (record.type == PERF_ROUND_END)
			perf_order_end_round(&order);
		else if (find_time(replay->events, &record, &time))
			perf_order_add(&order, &record, time, stream.is_unpacked);
	}
	perf_order_finish(&order);
	perf_stream_deinit(&stream);
}

static void read_samples(const struct reading *reading, const char *path,
			 struct perf_header *header, const struct perf_survey *survey,
			 const struct perf_event *event)
{
	const struct bytes vdso_id =
		perf_build_id_of(&header->build_ids, pool_intern(&header->pool, "[vdso]"), 0);
	struct replay replay = {
		.events = &header->events,
		.tasks = { .profile = reading->profile, .build_ids = &header->build_ids },
		.sampler = { .reading = reading,
			     .tasks = &replay.tasks,
			     .kernel = &replay.kernel,
			     .machine = survey->machine,
			     .first_time = survey->first_time,
			     .vdso = perf_vdso_find(vdso_id, path, &header->pool) },
	};

	kernel_code_init(&replay.kernel, reading->profile, reading->notices, path,
			 reading->kallsyms);
	replay_records(&replay,
		       (struct perf_stream){ .in = header->records, .file = reading->file });
	perf_tell_of_damage(path, header, survey, reading->notices);
	perf_tell_of_contents(path, header, event, &replay.sampler);
	perf_sampler_finish(&replay.sampler);
	kernel_code_finish(&replay.kernel);
	perf_tasks_deinit(&replay.tasks);
	map_deinit(&replay.last_counts);
}

static void add_capture(struct profile *profile, const char *path, const struct perf_header *header,
			const struct perf_survey *survey, const struct perf_event *event)
{
	*PUSH(profile->captures) = (struct capture){
		.path = pool_intern(&profile->pool, path),
		.release = header->release ? pool_intern(&profile->pool, header->release) : NULL,
		.is_perf_data = true,
		.method = OUTSIDE_PERF_EVENTS,
		.period_us = perf_event_period_us(event),
		.to_us = (survey->last_time - survey->first_time) / 1000,
		.lost = survey->lost,
		.notes = survey->was_throttled ? OUTSIDE_THROTTLED : 0,
	};
}

/* Returns the first of the events to report, or null. The message names no file. */
static const struct perf_event *prepare(const struct reading *reading, struct bytes contents,
					struct perf_header *header, struct perf_survey *survey,
					struct error *err)
{
	if (!perf_header_read(header, contents, err))
		return NULL;
	if (header->is_of_directory) {
		fail(err, "perf record --threads has spread the samples over the files of this "
			  "folder, which crossprof does not read. Record without --threads");
		return NULL;
	}
	*survey = perf_survey(header, reading->file);
	if (survey->stop == PERF_STOP_NO_ZSTD)
		fail(err, "it is compressed with zstd; install libzstd-dev and build crossprof "
			  "again, or record without -z");
	else if (!header->events.list.count)
		fail(err, "it ends or is damaged before its first event, so perf may have failed");
	else if (!survey->has_samples && (survey->stop || header->is_cut))
		fail(err, "it is cut short or damaged at byte %zu, before its first sample",
		     MAX(survey->stopped_at, header->records.offset));
	else if (!survey->has_samples && survey->damaged_records)
		fail(err, "it is damaged, and has no sample that can be read");
	else if (!survey->has_samples && header->is_unfinished)
		fail(err, "perf was killed, or is still recording, and has written no sample yet");
	else
		return perf_events_choose(&header->events, reading->event, err);
	return NULL;
}

bool perf_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err)
{
	struct profile *profile = reading->profile;
	struct perf_header header;
	struct perf_survey survey = { 0 };
	struct error why;
	const struct perf_event *event = prepare(reading, contents, &header, &survey, &why);
	const struct profile_kind kind =
		event && !perf_event_period_us(event)
			? kind_of_counter(perf_event_plain_name(event, &profile->pool))
			: kind_cpu;
	const bool read = event ? profile_accept(profile, &kind, path, err)
				: fail(err, "%s: %s", path, why.text);

	if (event && read) {
		add_capture(profile, path, &header, &survey, event);
		read_samples(reading, path, &header, &survey, event);
	}
	perf_header_deinit(&header);
	return read;
}
