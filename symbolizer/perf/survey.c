#include "perf/survey.h"

#include "perf/machine.h"

struct surveyor {
	struct perf_header *header;
	struct perf_survey found;
	struct map last_counts;
	uint64_t lost_records, lost_samples;
};

static bool see_sample(struct surveyor *surveyor, const struct perf_record *record)
{
	struct perf_survey *found = &surveyor->found;
	struct perf_sample sample;
	struct perf_shares shares = { &surveyor->header->events, &surveyor->last_counts, &sample,
				      0 };
	uint64_t period;

	if (!perf_sample_decode(shares.events, record, &sample))
		return false;
	for (struct perf_event *event; (event = perf_shares_next(&shares, &period));)
		perf_event_count(event, period);
	found->has_samples = true;
	found->first_time = MIN(found->first_time, sample.time);
	found->last_time = MAX(found->last_time, sample.time);
	if (!found->machine)
		found->machine = perf_machine_by_registers(&sample);
	return true;
}

static bool see_mapping(struct surveyor *surveyor, const struct perf_record *record)
{
	struct perf_header *header = surveyor->header;
	struct perf_mmap mmap;

	if (!perf_mmap_decode(record, &mmap))
		return false;
	if (record->misc & PERF_MMAP_IS_DATA || perf_mode_of(record) > PERF_MODE_USER)
		return true;
	perf_build_ids_note_file(&header->build_ids, pool_intern(&header->pool, mmap.path),
				 mmap.inode, perf_record_time(&header->events, record));
	if (!surveyor->found.machine)
		surveyor->found.machine = perf_machine_by_path(mmap.path);
	return true;
}

/* Returns false if the record is damaged. */
static bool see_record(struct surveyor *surveyor, const struct perf_record *record)
{
	struct cursor in = { .bytes = record->body };
	struct perf_task task;

	switch (record->type) {
	case PERF_SAMPLE:
		return see_sample(surveyor, record);
	case PERF_MMAP:
	case PERF_MMAP2:
		return see_mapping(surveyor, record);
	case PERF_COMM:
	case PERF_FORK:
	case PERF_EXIT:
		return perf_task_decode(record, &task);
	case PERF_LOST:
		cursor_unsigned(&in, 8);
		surveyor->lost_records += cursor_unsigned(&in, 8);
		return !in.bad;
	case PERF_LOST_SAMPLES:
		surveyor->lost_samples += cursor_unsigned(&in, 8);
		return !in.bad;
	case PERF_THROTTLE:
		surveyor->found.was_throttled = true;
		return true;
	default:
		return perf_header_take(surveyor->header, record);
	}
}

struct perf_survey perf_survey(struct perf_header *header, const struct file_contents *file)
{
	struct surveyor surveyor = { .header = header, .found.first_time = UINT64_MAX };
	struct perf_survey *found = &surveyor.found;
	struct perf_stream stream = { .in = header->records, .file = file };

	for (struct perf_record record; perf_stream_next(&stream, &record);)
		found->damaged_records += !see_record(&surveyor, &record);
	found->stop = stream.stop;
	found->stopped_at = stream.record_at;
	found->first_time = MIN(found->first_time, found->last_time);
	/* Since Linux 6.0, perf tells of each loss twice. */
	found->lost = MAX(surveyor.lost_records, surveyor.lost_samples);
	if (header->machine)
		found->machine = perf_machine_called(header->machine);
	perf_stream_deinit(&stream);
	map_deinit(&surveyor.last_counts);
	return *found;
}
