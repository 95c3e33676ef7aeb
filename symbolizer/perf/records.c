#include "perf/records.h"

#include "perf/build_ids.h"

#define BRANCH_SIZE 24
#define FILE_IDENTITY 24

enum {
	READ_ENABLED = 1,
	READ_RUNNING = 2,
	READ_ID = 4,
	READ_GROUP = 8,
	READ_LOST = 16
};
enum {
	BRANCH_INDEX = 1 << 17,
	BRANCH_COUNTERS = 1 << 19
};

static uint64_t word_if(struct cursor *in, uint64_t is_there)
{
	return is_there ? cursor_unsigned(in, 8) : 0;
}

static size_t size_of_words(uint64_t bits)
{
	return 8 * (size_t)__builtin_popcountll(bits);
}

/* No record has room for more than UINT16_MAX items, and that bound keeps the product small. */
static struct bytes take_items(struct cursor *in, uint64_t count, size_t size)
{
	return cursor_bytes(in, MIN(count, UINT16_MAX) * size);
}

static size_t size_of_count(uint64_t format)
{
	const uint64_t own_times = format & READ_GROUP ? 0 : READ_ENABLED | READ_RUNNING;

	return 8 + size_of_words(format & (own_times | READ_ID | READ_LOST));
}

static struct bytes take_counts(struct cursor *in, uint64_t format)
{
	uint64_t count = 1;

	if (format & READ_GROUP) {
		count = cursor_unsigned(in, 8);
		cursor_bytes(in, size_of_words(format & (READ_ENABLED | READ_RUNNING)));
	}
	return take_items(in, count, size_of_count(format));
}

static void skip_branches(struct cursor *in, uint64_t format)
{
	const uint64_t count = cursor_unsigned(in, 8);

	word_if(in, format & BRANCH_INDEX);
	take_items(in, count, BRANCH_SIZE + (format & BRANCH_COUNTERS ? 8 : 0));
}

/* The record always has the full size. What follows the real part is stale content of the ring. */
static void take_stack(struct cursor *in, struct perf_sample *sample)
{
	sample->stack = cursor_bytes(in, cursor_unsigned(in, 8));
	sample->stack_room = sample->stack.size;

	const uint64_t real = word_if(in, sample->stack_room);

	in->bad |= real > sample->stack_room;
	sample->stack.size = (size_t)MIN(real, sample->stack_room);
}

bool perf_sample_decode(const struct perf_events *events, const struct perf_record *record,
			struct perf_sample *sample)
{
	const struct perf_event *event = perf_event_of(events, record);
	struct cursor in = { .bytes = record->body };

	if (!event)
		return false;

	const uint64_t fields = event->fields;

	*sample = (struct perf_sample){ .event = event, .mode = perf_mode_of(record) };
	word_if(&in, fields & PERF_HAS_IDENTIFIER);
	sample->ip = word_if(&in, fields & PERF_HAS_IP);

	const uint64_t ids = fields & PERF_HAS_TID ? cursor_unsigned(&in, 8) : UINT64_MAX;

	sample->pid = (uint32_t)ids;
	sample->tid = (uint32_t)(ids >> 32);
	sample->time = word_if(&in, fields & PERF_HAS_TIME);
	cursor_bytes(&in, size_of_words(fields & (PERF_HAS_ADDRESS | PERF_HAS_ID |
						  PERF_HAS_STREAM_ID | PERF_HAS_CPU)));
	sample->period = fields & PERF_HAS_PERIOD ? cursor_unsigned(&in, 8) : event->period;
	if (fields & PERF_HAS_COUNTS)
		sample->counts = take_counts(&in, event->read_format);
	if (fields & PERF_HAS_CHAIN)
		sample->chain = take_items(&in, cursor_unsigned(&in, 8), 8);
	if (fields & PERF_HAS_RAW)
		cursor_bytes(&in, cursor_unsigned(&in, 4));
	if (fields & PERF_HAS_BRANCHES)
		skip_branches(&in, event->branch_format);

	const uint64_t abi = word_if(&in, fields & PERF_HAS_REGISTERS);

	if (abi)
		sample->registers = cursor_bytes(&in, size_of_words(event->register_mask));
	if (fields & PERF_HAS_STACK)
		take_stack(&in, sample);
	sample->abi = (enum perf_abi)MIN(abi, PERF_ABI_64);
	return !in.bad && abi <= PERF_ABI_64 && sample->period <= INT64_MAX;
}

struct perf_event *perf_shares_next(struct perf_shares *shares, uint64_t *period)
{
	const struct perf_sample *sample = shares->sample;
	const uint64_t format = sample->event->read_format;
	const size_t size = size_of_count(format), id_at = size - (format & READ_LOST ? 16 : 8);
	struct perf_event *all = shares->events->list.at;

	*period = sample->period;
	if (!sample->counts.size || !(format & READ_ID))
		return shares->taken++ ? NULL : &all[sample->event - all];
	while (shares->taken * size < sample->counts.size) {
		struct cursor in = { .bytes = { sample->counts.data + shares->taken++ * size,
						size } };
		const uint64_t count = cursor_unsigned(&in, 8);

		in.offset = id_at;

		const uint64_t id = cursor_unsigned(&in, 8);
		struct perf_event *event = perf_event_with_id(shares->events, id);

		if (!event)
			continue;

		/* Each thread counts on its own in an event that it has inherited. */
		union map_value *last =
			map_slot(shares->last_counts, id, event->is_inherited ? sample->tid : 0);

		*period = count >= last->number ? count - last->number : count;
		last->number = count;
		if (*period && *period <= INT64_MAX)
			return event;
	}
	return NULL;
}

bool perf_mmap_decode(const struct perf_record *record, struct perf_mmap *mmap)
{
	struct cursor in = { .bytes = record->body };

	*mmap = (struct perf_mmap){ .pid = (uint32_t)cursor_unsigned(&in, 8) };
	mmap->start = cursor_unsigned(&in, 8);

	const uint64_t size = cursor_unsigned(&in, 8);

	/* The kernel's own mapping may reach the end of the address space. */
	mmap->end = mmap->start + MIN(size, UINT64_MAX - mmap->start);
	mmap->offset = cursor_unsigned(&in, 8);
	if (record->type == PERF_MMAP2) {
		struct cursor file = { .bytes = cursor_bytes(&in, FILE_IDENTITY) };

		if (record->misc & PERF_MMAP2_HAS_BUILD_ID) {
			mmap->build_id = cursor_bytes(&file, (uint8_t)cursor_unsigned(&file, 4));
		} else {
			cursor_unsigned(&file, 8);
			mmap->inode = cursor_unsigned(&file, 8);
		}
		in.bad |= file.bad;
		cursor_unsigned(&in, 8);
	}
	mmap->path = cursor_string(&in);
	return !in.bad;
}

bool perf_task_decode(const struct perf_record *record, struct perf_task *task)
{
	struct cursor in = { .bytes = record->body };

	*task = (struct perf_task){ .pid = (uint32_t)cursor_unsigned(&in, 4) };
	if (record->type == PERF_COMM) {
		task->tid = (uint32_t)cursor_unsigned(&in, 4);
		task->name = cursor_string(&in);
	} else {
		task->parent_pid = (uint32_t)cursor_unsigned(&in, 4);
		task->tid = (uint32_t)cursor_unsigned(&in, 4);
		task->parent_tid = (uint32_t)cursor_unsigned(&in, 4);
		task->time = cursor_unsigned(&in, 8);
	}
	return !in.bad;
}

uint64_t perf_record_time(const struct perf_events *events, const struct perf_record *record)
{
	const struct perf_event *event = perf_event_of(events, record);
	struct cursor in = { .bytes = record->body };

	if (!event || !event->has_trailers || !(event->fields & PERF_HAS_TIME))
		return 0;
	cursor_bytes(&in, in.bytes.size -
				  size_of_words(event->fields &
						(PERF_HAS_TIME | PERF_HAS_ID | PERF_HAS_STREAM_ID |
						 PERF_HAS_CPU | PERF_HAS_IDENTIFIER)));
	return cursor_unsigned(&in, 8);
}
