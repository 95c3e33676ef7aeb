#include "profile/journal.h"

#include <inttypes.h>
#include <string.h>

#include "profile/heap_sampling.h"
#include "shared/heap_records.h"

/* Past damage, only records up to this size are looked for, which bounds the search. */
#define MAX_RESYNC_RECORD 4096

struct context {
	struct stack_words words;
	size_t capacity;
};

struct journal {
	const struct reading *reading;
	const char *path;
	struct journal_summary *summary;
	struct recording *recording; /* Null before the first process record. */
	struct process_record process;
	struct space space;
	struct map threads; /* From a tid to its thread, plus one. */
	struct context contexts[JOURNAL_CONTEXTS], spare;
};

static void forget_stacks(struct journal *journal)
{
	for (size_t i = 0; i < JOURNAL_CONTEXTS; i++)
		journal->contexts[i].words.count = 0;
}

static bool read_process(struct journal *journal, struct wire_in *in)
{
	struct profile *profile = journal->reading->profile;
	struct process_record record;

	if (!process_record_get(in, &record))
		return false;
	journal->recording = PUSH(profile->recordings);
	*journal->recording =
		(struct recording){ .path = pool_intern(&profile->pool, journal->path),
				    .wall_clock = record.clock == SAMPLING_WALL,
				    .machine = (uint16_t)record.machine,
				    .word_size = (uint8_t)record.word_size,
				    .period_us = record.period_us,
				    .stack_bytes = record.stack_bytes,
				    .stack_words = record.stack_words,
				    .signal = record.signal,
				    .pid = record.pid };
	journal->process = record;
	journal->space.list.count = journal->space.id = 0;
	map_deinit(&journal->threads);
	forget_stacks(journal);
	return true;
}

static const char *text_of(struct journal *journal, struct wire_bytes bytes)
{
	return pool_intern_bytes(&journal->reading->profile->pool, bytes.data, bytes.size);
}

static bool read_module(struct journal *journal, struct wire_in *in)
{
	struct module_record record;

	if (!module_record_get(in, &record))
		return false;
	space_load(&journal->space, journal->reading->profile,
		   (struct mapping){ .start = record.start,
				     .end = record.start + record.size,
				     .offset = record.offset,
				     .path = text_of(journal, record.path),
				     .is_region = !(record.flags & MODULE_HAS_VADDR),
				     .is_program = record.flags & MODULE_IS_PROGRAM,
				     .has_vaddr = record.flags & MODULE_HAS_VADDR,
				     .has_fingerprint = record.flags & MODULE_HAS_FINGERPRINT,
				     .vaddr = record.vaddr,
				     .fingerprint = (uint32_t)record.fingerprint,
				     .build_id = { record.build_id.data, record.build_id.size },
				     .image = { record.image.data, record.image.size } });
	return true;
}

static uint32_t name_thread(struct journal *journal, uint64_t tid, const char *name)
{
	uint32_t thread =
		profile_thread(journal->reading->profile, journal->recording->pid, tid, name);

	map_slot(&journal->threads, tid, 0)->number = (uint64_t)thread + 1;
	return thread;
}

static bool read_thread(struct journal *journal, struct wire_in *in)
{
	uint64_t tid = wire_get(in);

	name_thread(journal, tid, text_of(journal, wire_get_bytes(in)));
	return !in->bad;
}

/* Where words are shared with a sample that was lost, the stack ends early. */
static void read_words(struct journal *journal, struct wire_in *in, const struct snapshot *snapshot)
{
	struct context *context = &journal->contexts[snapshot->context], next = journal->spare;
	size_t most = MIN(context->words.count + (size_t)(in->end - in->at), JOURNAL_MAX_WORDS);
	board_word same_from;

	if (snapshot->flags & SAMPLE_FRESH)
		context->words.count = 0;
	if (most > next.capacity) {
		next.capacity = 2 * most;
		next.words.at = reallocate(next.words.at, next.capacity, sizeof(*next.words.at));
	}
	if (!snapshot_get_words(in, snapshot, journal->recording->word_size, context->words,
				&next.words, most, &same_from)) {
		journal->summary->damaged = true;
		context->words.count = 0;
	}
	journal->spare = *context;
	*context = next;
}

static bool read_sample(struct journal *journal, struct wire_in *in, bool *out_of_step)
{
	struct snapshot snapshot;

	if (!snapshot_get(in, &snapshot))
		return false;

	struct context *context = &journal->contexts[snapshot.context];
	uint64_t thread = map_get(&journal->threads, snapshot.tid, 0).number;
	union map_value *leaf = map_slot(&journal->summary->leaves, snapshot.pc, 0);

	leaf->number += (uint64_t)snapshot.weight + !leaf->number;
	read_words(journal, in, &snapshot);
	journal->recording->periods += snapshot.weight;
	journal->recording->interrupts++;
	journal->reading->take(
		journal->reading->arg,
		&(struct raw_sample){ .recording = journal->recording,
				      .space = &journal->space,
				      .thread = thread ? (uint32_t)thread - 1
						       : name_thread(journal, snapshot.tid, ""),
				      .time_us = snapshot.time_us,
				      .periods = snapshot.weight,
				      .snapshot = &snapshot,
				      .words = context->words });
	/* After damage, counts of shared words would pick the wrong ones until a fresh sample. */
	if (snapshot.flags & SAMPLE_FRESH)
		out_of_step[snapshot.context] = false;
	if (out_of_step[snapshot.context])
		context->words.count = 0;
	return true;
}

static bool read_heap(struct journal *journal, struct wire_in *in)
{
	const struct process_record *process = &journal->process;
	struct heap_record record;

	if (!heap_record_get(in, &record))
		return false;
	journal->recording->period_us = 0;
	journal->recording->heap = (struct heap_facts){
		.run = pool_format(&journal->reading->profile->pool,
				   "%" PRIu64 "-%" PRIx64 "-%" PRIu64, process->pid,
				   process->identity, process->unix_time_us),
		.number = record.number,
		.time_us = record.time_us,
		.peak_bytes = record.peak_bytes,
		.sample_interval = record.sample_interval,
		.dropped_objects = record.dropped_objects,
		.dropped_bytes = record.dropped_bytes,
		.is_leak_check = record.is_leak_check,
	};
	return true;
}

static bool read_heap_row(struct journal *journal, struct wire_in *in)
{
	static const enum leak leaks[ROW_KINDS] = { LEAK_NONE, LEAK_DIRECT, LEAK_INDIRECT };
	const struct recording *recording = journal->recording;
	struct snapshot snapshot;
	struct row_record row;

	if (!recording->heap.run || !row_record_get(in, &row) || !snapshot_get(in, &snapshot) ||
	    (row.objects | row.bytes | row.live_objects | row.live_bytes) > INT64_MAX)
		return false;
	read_words(journal, in, &snapshot);

	struct raw_sample sample = { .recording = recording,
				     .space = &journal->space,
				     .thread = name_thread(journal, 0, ""),
				     .time_us = recording->heap.time_us,
				     .values = { [HEAP_ALLOC_OBJECTS] = (int64_t)row.objects,
						 [HEAP_ALLOC_SPACE] = (int64_t)row.bytes,
						 [HEAP_INUSE_OBJECTS] = (int64_t)row.live_objects,
						 [HEAP_INUSE_SPACE] = (int64_t)row.live_bytes },
				     .leak = leaks[row.kind],
				     .snapshot = &snapshot,
				     .words = journal->contexts[snapshot.context].words };

	if (recording->heap.sample_interval)
		heap_unsample((struct heap_sampling){ 2, recording->heap.sample_interval },
			      sample.values);
	journal->reading->take(journal->reading->arg, &sample);
	return true;
}

static bool read_loss(struct recording *recording, struct wire_in *in)
{
	uint64_t reason = wire_get(in), tid = wire_get(in), periods = wire_get(in);

	if (reason < LOSS_REASONS)
		recording->lost[reason] += periods;
	if (reason == LOSS_SIGNAL_BLOCKED)
		recording->blocking_tid = tid;
	return !in->bad;
}

static bool read_note(struct recording *recording, struct wire_in *in)
{
	uint64_t kind = wire_get(in);

	if (kind < NOTE_KINDS && !in->bad)
		recording->notes |= 1u << kind;
	return !in->bad;
}

static bool read_clock(struct recording *recording, struct wire_in *in)
{
	recording->elapsed_us = wire_get(in);
	recording->process_us = wire_get(in);
	recording->agent_us = wire_get(in);
	recording->clocked_periods = recording->periods;
	for (size_t i = 0; i < LOSS_REASONS; i++)
		recording->clocked_periods += recording->lost[i];
	return !in->bad;
}

static bool read_record(struct journal *journal, uint8_t type, struct wire_in *in,
			bool *out_of_step)
{
	bool is_heap = journal->reading->profile->kind == KIND_HEAP;
	uint64_t start;

	journal->summary->ended = type == RECORD_END;
	if (type == RECORD_PROCESS)
		return read_process(journal, in);
	if (!journal->recording)
		return false;
	switch (type) {
	case RECORD_MODULE:
		return read_module(journal, in);
	case RECORD_UNLOAD:
		start = wire_get(in);
		space_unload(&journal->space, start, start + 1);
		return !in->bad;
	case RECORD_THREAD:
		return read_thread(journal, in);
	case RECORD_SAMPLE:
		return !is_heap && read_sample(journal, in, out_of_step);
	case RECORD_HEAP:
		return is_heap && read_heap(journal, in);
	case RECORD_HEAP_ROW:
		return is_heap && read_heap_row(journal, in);
	case RECORD_LOSS:
		return read_loss(journal->recording, in);
	case RECORD_NOTE:
		return read_note(journal->recording, in);
	case RECORD_CLOCK:
		return read_clock(journal->recording, in);
	default:
		return true;
	}
}

/* Moves to the next whole record. False if there is none. */
static bool find_record(struct journal_source *source)
{
	for (struct wire_in in = journal_source_peek(source); in.at < in.end;) {
		struct wire_in payload;
		uint8_t type;

		journal_source_move(source, in.at + 1);
		in = journal_source_peek(source);

		struct wire_in probe = { in.at, in.at + MIN(in.end - in.at, MAX_RESYNC_RECORD),
					 false };

		if (in.at < in.end && *in.at <= RECORD_END &&
		    wire_get_record(&probe, &type, &payload) == WIRE_RECORD_OK)
			return true;
	}
	return false;
}

static bool next_record(struct journal_source *source, uint8_t *type, struct wire_in *payload)
{
	struct wire_in in = journal_source_peek(source);

	if (wire_get_record(&in, type, payload) != WIRE_RECORD_OK)
		return false;
	journal_source_move(source, in.at);
	return true;
}

static bool is_at_end(struct journal_source *source)
{
	struct wire_in in = journal_source_peek(source);

	return in.at == in.end;
}

static void read_records(struct journal *journal, struct journal_source *source)
{
	bool out_of_step[JOURNAL_CONTEXTS] = { 0 };
	size_t first_damage = 0, skipped = 0;

	while (!is_at_end(source)) {
		size_t start = source->position;
		struct wire_in payload;
		uint8_t type;

		if (next_record(source, &type, &payload)) {
			if (read_record(journal, type, &payload, out_of_step))
				continue;
		} else if (!find_record(source)) {
			journal->summary->cut_at = start;
			break;
		}
		first_damage = skipped ? first_damage : start;
		skipped += source->position - start;
		forget_stacks(journal);
		memset(out_of_step, true, sizeof(out_of_step));
	}
	journal->summary->damaged |= skipped != 0;
	if (skipped)
		notice(journal->reading->notices,
		       "%s: %zu damaged bytes were skipped, first at byte %zu of its journal. The "
		       "rest is reported",
		       journal->path, skipped, first_damage);
}

/* Moves past the header, and returns its version. -1 if there is no header. */
static int read_header(struct journal_source *source)
{
	struct wire_in in = journal_source_peek(source);

	if (in.end - in.at < JOURNAL_HEADER_SIZE ||
	    memcmp(in.at, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE) != 0)
		return -1;
	journal_source_move(source, in.at + JOURNAL_HEADER_SIZE);
	return in.at[JOURNAL_MAGIC_SIZE];
}

bool journal_read(const struct reading *reading, const char *path, struct journal_source source,
		  struct journal_summary *summary, struct error *err)
{
	struct journal journal = { .reading = reading, .path = path, .summary = summary };
	size_t size = source.rest.size;
	int version = read_header(&source);

	summary->too_new = version >= 0 && version != JOURNAL_VERSION;
	if (version == JOURNAL_VERSION)
		read_records(&journal, &source);
	for (size_t i = 0; i < JOURNAL_CONTEXTS; i++)
		free(journal.contexts[i].words.at);
	free(journal.spare.words.at);
	RELEASE(journal.space.list);
	map_deinit(&journal.threads);
	journal_source_deinit(&source);
	if (summary->too_new)
		return fail(err,
			    "%s: its format version is %d, and this crossprof reads version %d. "
			    "Use a newer crossprof",
			    path, version, JOURNAL_VERSION);
	return journal.recording ||
	       fail(err, "%s: the file is cut short or damaged inside its header; it has %zu bytes",
		    path, size);
}

bool journal_is_whole(struct journal_source source)
{
	bool sound = read_header(&source) >= 0;
	struct wire_in payload;
	uint8_t type = 0;

	while (sound && !is_at_end(&source))
		sound = next_record(&source, &type, &payload);
	journal_source_deinit(&source);
	return sound && type == RECORD_END;
}
