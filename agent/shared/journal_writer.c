#include "shared/journal_writer.h"

#include "shared/instructions.h"

/*
 * Every so many samples of a thread, one is coded without reference to the one before. Damage to
 * the file then costs at most this many stacks of each thread.
 */
#define FRESH_INTERVAL 256
/* The history is emptied then too, and at the latest after this many samples of all threads. */
#define HISTORY_INTERVAL 2048
#define CLOSING_ROOM 128
/* A part's tag and size. */
#define PART_HEAD 3
#define SAMPLE_HEAD_MAX                                                                            \
	(5 * PART_HEAD +                                                                           \
	 (7 + JOURNAL_MAX_VALUES + 2 * JOURNAL_MAX_LABELS + JOURNAL_MAX_KERNEL_DEPTH) *            \
		 WIRE_MAX_VARINT)

_Static_assert(SAMPLE_HEAD_MAX < 1 << 14, "a part's size takes at most two bytes");

SELDOM size_t journal_writer_room(size_t contexts, size_t words)
{
	return contexts * (words * sizeof(struct stack_word) + sizeof(struct journal_context)) +
	       JOURNAL_FRAMING + SAMPLE_HEAD_MAX + SNAPSHOT_MAX_SIZE(words) + WIRE_CHECK_SIZE;
}

SELDOM void journal_writer_init(struct journal_writer *writer, journal_sink *sink, void *arg,
				void *room, size_t contexts, size_t words)
{
	struct stack_word *stacks = room;
	struct journal_context *first = (struct journal_context *)(stacks + contexts * words);

	*writer = (struct journal_writer){ .sink = sink,
					   .arg = arg,
					   .contexts = first,
					   .contexts_end = first + contexts,
					   .payload = (uint8_t *)(first + contexts) +
						      JOURNAL_FRAMING };
	for (size_t i = 0; i < contexts; i++)
		first[i] = (struct journal_context){ .end = stacks + (i + 1) * words };
}

void journal_writer_forget_stacks(struct journal_writer *writer)
{
	for (struct journal_context *at = writer->contexts; at < writer->contexts_end; at++)
		at->last_used = 0;
}

static void emit(struct journal_writer *writer, const void *data, size_t size)
{
	writer->sink(writer->arg, data, size);
	writer->size += size;
}

SELDOM void journal_writer_begin(struct journal_writer *writer, uint64_t size, uint64_t max_size)
{
	writer->size = size;
	writer->max_size = max_size;
	writer->full = false;
	writer->history_samples_left = 0;
	journal_writer_forget_stacks(writer);
	if (!size)
		emit(writer, JOURNAL_HEADER, JOURNAL_HEADER_SIZE);
}

static SELDOM bool has_room(struct journal_writer *writer, enum record_type type, size_t size)
{
	const uint64_t reach = writer->size + size + JOURNAL_FRAMING;

	writer->full |= reach + CLOSING_ROOM > writer->max_size;
	return type == RECORD_CLOCK || type == RECORD_END ? reach <= writer->max_size
							  : !writer->full;
}

static __attribute__((noinline)) uint8_t *put_before(uint8_t *end, size_t number)
{
	uint8_t *start = end - 1;

	for (size_t rest = number; rest >>= 7;)
		start--;
	wire_put(start, number);
	return start;
}

/* Writes what goes before a payload of `size` bytes so that it ends at `end`, and returns its
 * start. Null if the record would exceed the cap. */
static __attribute__((noinline)) uint8_t *put_frame(struct journal_writer *writer,
						    enum record_type type, uint32_t process,
						    uint8_t *end, size_t size)
{
	if (writer->max_size && !has_room(writer, type, size))
		return NULL;

	uint8_t *start = process == JOURNAL_NO_PROCESS ? end : put_before(end, process);

	start = put_before(start, (size_t)(end - start) + size);
	*--start = (uint8_t)type;
	return start;
}

static void put_check(uint8_t *out, uint32_t crc)
{
	out[0] = (uint8_t)crc;
	out[1] = (uint8_t)(crc >> 8);
	out[2] = (uint8_t)(crc >> 16);
	out[3] = (uint8_t)(crc >> 24);
}

SELDOM bool journal_write(struct journal_writer *writer, enum record_type type, uint32_t process,
			  const uint8_t *payload, const uint8_t *end)
{
	const size_t size = (size_t)(end - payload);
	uint8_t frame[JOURNAL_FRAMING], *const check = frame + JOURNAL_FRAMING - WIRE_CHECK_SIZE;
	const uint8_t *head = put_frame(writer, type, process, check, size);

	if (!head)
		return false;
	put_check(check, wire_crc(wire_crc(0, head, (size_t)(check - head)), payload, size));
	emit(writer, head, (size_t)(check - head));
	emit(writer, payload, size);
	emit(writer, check, WIRE_CHECK_SIZE);
	return true;
}

/* A quicker journal_write for a sample, since `writer->payload` has room on both sides. */
static bool write_in_place(struct journal_writer *writer, uint32_t process, uint8_t *end)
{
	const uint8_t *start = put_frame(writer, RECORD_SAMPLE, process, writer->payload,
					 (size_t)(end - writer->payload));

	if (!start)
		return false;
	put_check(end, wire_crc(0, start, (size_t)(end - start)));
	emit(writer, start, (size_t)(end - start) + WIRE_CHECK_SIZE);
	return true;
}

SELDOM bool journal_write_numbers(struct journal_writer *writer, enum record_type type,
				  uint32_t process, const uint64_t *numbers, size_t count)
{
	uint8_t payload[4 * WIRE_MAX_VARINT];

	return journal_write(writer, type, process, payload,
			     wire_put_numbers(payload, numbers, count));
}

SELDOM bool journal_write_event(struct journal_writer *writer, const struct event_record *event)
{
	return journal_write(writer, RECORD_EVENT, JOURNAL_NO_PROCESS, writer->payload,
			     event_record_put(writer->payload, event));
}

SELDOM bool journal_write_process(struct journal_writer *writer, uint32_t number,
				  const struct process_record *process)
{
	for (struct journal_context *at = writer->contexts; at < writer->contexts_end; at++)
		if (at->process == number)
			at->last_used = 0;
	return journal_write(writer, RECORD_PROCESS, number, writer->payload,
			     process_record_put(writer->payload, process));
}

static SELDOM bool write_name(struct journal_writer *writer, enum record_type type,
			      uint32_t process, uint32_t number, const char *name)
{
	size_t length = 0;

	while (length < JOURNAL_MAX_NAME && name[length])
		length++;
	return journal_write(writer, type, process, writer->payload,
			     wire_put_bytes(wire_put(writer->payload, number), name, length));
}

SELDOM bool journal_write_text(struct journal_writer *writer, uint32_t number, const char *text)
{
	return write_name(writer, RECORD_TEXT, JOURNAL_NO_PROCESS, number, text);
}

SELDOM bool journal_write_end(struct journal_writer *writer)
{
	return journal_write(writer, RECORD_END, JOURNAL_NO_PROCESS, writer->payload,
			     writer->payload);
}

/* Returns the thread's context. If it has none, the least recently used one is freed for it. */
static struct journal_context *context_for(struct journal_writer *writer,
					   const struct journal_sample *sample)
{
	struct journal_context *oldest = writer->contexts;

	for (struct journal_context *at = writer->contexts; at < writer->contexts_end; at++) {
		if (at->last_used && at->tid == sample->tid && at->process == sample->process)
			return at;
		if (at->last_used < oldest->last_used)
			oldest = at;
	}
	oldest->last_used = 0;
	return oldest;
}

static bool has_same_bytes(const char a[16], const char b[16])
{
	const uint8_t *x = (const uint8_t *)a, *y = (const uint8_t *)b;

	return little32(x) == little32(y) && little32(x + 4) == little32(y + 4) &&
	       little32(x + 8) == little32(y + 8) && little32(x + 12) == little32(y + 12);
}

/* Two names can also differ only in what follows their ends. */
static SELDOM void update_name(struct journal_writer *writer, struct journal_context *context,
			       const struct journal_sample *sample)
{
	const char *old = context->thread_name, *new = sample->thread_name;

	for (; *old && *old == *new; old++)
		new ++;
	if (!context->last_used || *old != *new)
		write_name(writer, RECORD_THREAD, sample->process, sample->tid,
			   sample->thread_name);
	__builtin_memcpy(context->thread_name, sample->thread_name, sizeof(context->thread_name));
}

/*
 * Writes a part's tag and size at `out`, and moves its contents down to follow them. The contents
 * run from `out + PART_HEAD` to `end`. An empty part is left out.
 */
static SELDOM uint8_t *close_part(uint8_t *out, enum sample_part part, const uint8_t *end)
{
	const uint8_t *contents = out + PART_HEAD;
	const size_t size = (size_t)(end - contents);

	if (!size)
		return out;
	*out++ = (uint8_t)part;
	out = wire_put(out, size);
	__builtin_memmove(out, contents, size);
	return out + size;
}

static SELDOM uint8_t *put_parts(uint8_t *out, const struct journal_sample *sample)
{
	uint8_t *end = wire_put_numbers(out + PART_HEAD, sample->values, sample->value_count);

	out = close_part(out, PART_VALUES, end);
	end = out + PART_HEAD;
	for (size_t i = 0; i < sample->label_count; i++) {
		const struct journal_label *label = &sample->labels[i];

		end = wire_put_flagged(wire_put(end, label->key), label->value, label->is_text);
	}
	out = close_part(out, PART_LABELS, end);
	end = out + PART_HEAD;
	for (size_t i = 0; i < sample->kernel_depth; i++)
		end = wire_put(end, wire_difference(sample->kernel_chain[i],
						    i ? sample->kernel_chain[i - 1] : 0));
	return close_part(out, PART_KERNEL_CHAIN, end);
}

static SELDOM uint8_t *put_number_part(uint8_t *out, enum sample_part part, uint32_t number)
{
	return close_part(out, part, wire_put(out + PART_HEAD, number));
}

static inline __attribute__((always_inline)) uint8_t *put_head(uint8_t *out,
							       const struct journal_sample *sample)
{
	out = wire_put(out, sample->event);
	out = wire_put(out, sample->tid);
	out = wire_put(out, sample->time_us);
	out = wire_put(out, sample->weight);
	if (sample->value_count | sample->label_count | sample->kernel_depth)
		out = put_parts(out, sample);
	if (sample->snapshot && sample->snapshot->system_call)
		out = put_number_part(out, PART_SYSTEM_CALL, sample->snapshot->system_call - 1);
	if (sample->snapshot && sample->snapshot->vector_bytes)
		out = put_number_part(out, PART_VECTOR_BYTES, sample->snapshot->vector_bytes);
	*out++ = PART_END;
	return out;
}

SELDOM uint8_t *journal_start_sample(struct journal_writer *writer,
				     const struct journal_sample *sample, uint8_t *out)
{
	if (sample->thread_name)
		write_name(writer, RECORD_THREAD, sample->process, sample->tid,
			   sample->thread_name);
	return put_head(out, sample);
}

/* After damage a reader needs both a new history and a fresh sample, so they come together. */
static SELDOM void renew_history(struct journal_writer *writer, struct snapshot *snapshot)
{
	for (struct journal_context *at = writer->contexts; at < writer->contexts_end; at++)
		at->count = at->age = 0;
	word_history_empty(writer->history);
	writer->history_samples_left = HISTORY_INTERVAL - 1;
	snapshot->flags |= SAMPLE_NEW_HISTORY;
}

bool journal_write_sample(struct journal_writer *writer, const struct journal_sample *sample)
{
	struct journal_context *context = context_for(writer, sample);
	const struct stack_words words = sample->words;
	struct snapshot *snapshot = sample->snapshot;

	if (sample->thread_name &&
	    (!context->last_used || !has_same_bytes(context->thread_name, sample->thread_name)))
		update_name(writer, context, sample);
	if (writer->history && snapshot &&
	    (!writer->history_samples_left-- || context->age == FRESH_INTERVAL))
		renew_history(writer, snapshot);
	if (!context->last_used || context->age == FRESH_INTERVAL)
		context->count = context->age = 0;

	struct snapshot_basis basis = { .previous = { context->end - context->count,
						      context->count },
					.history = writer->history,
					.same_tail = 0,
					.stack_top = sample->stack_top,
					.word_size = sample->word_size };

	/* A context that has been emptied shares nothing. */
	if (sample->lineage.number && sample->lineage.parent == context->lineage_number &&
	    sample->lineage.shared <= context->count)
		basis.same_tail = sample->lineage.shared;
	if (words.count > basis.same_tail)
		basis.same_tail += stack_words_same_tail(
			(struct stack_words){ words.at, words.count - basis.same_tail },
			(struct stack_words){ basis.previous.at,
					      context->count - basis.same_tail });
	if (sample->introduce)
		sample->introduce(sample,
				  (struct stack_words){ words.at, words.count - basis.same_tail });

	uint8_t *end = put_head(writer->payload, sample);

	if (snapshot) {
		snapshot->flags |= context->age ? 0 : SAMPLE_FRESH;
		snapshot->context = (uint32_t)(context - writer->contexts);
		end = snapshot_put(end, snapshot, words, &basis);
	}
	if (!write_in_place(writer, sample->process, end))
		return false;
	context->process = sample->process;
	context->tid = sample->tid;
	context->last_used = ++writer->samples;
	if (!snapshot)
		return true;
	context->age++;
	context->count = words.count;
	context->lineage_number = sample->lineage.number;
	if (words.count > basis.same_tail)
		__builtin_memcpy(context->end - words.count, words.at,
				 (words.count - basis.same_tail) * sizeof(*words.at));
	return true;
}
