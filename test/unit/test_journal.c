/* Writes the samples of made-up threads, and reads each back as the host does. */
#include <stdlib.h>
#include <string.h>

#include "shared/journal_writer.h"
#include "shared/sample_record.h"
#include "unit.h"

#define DEPTH 120
#define CONTEXTS 3
#define THREADS 5

struct thread {
	board_word slots[DEPTH]; /* 0 is a word that no sample keeps. */
	struct stack_word words[DEPTH];
	struct snapshot snapshot;
	struct journal_sample sample;
};

static struct thread threads[THREADS];
static struct journal_writer writer;
static struct {
	uint8_t bytes[1 << 20];
	size_t size, read;
} journal;
/* What a reader remembers for each context. */
static struct stack_word remembered[CONTEXTS][DEPTH];
static size_t remembered_count[CONTEXTS];
static struct word_history writers_history, readers_history;

static void append(void *arg, const void *data, size_t size)
{
	CHECK(arg == &journal && size <= sizeof(journal.bytes) - journal.size);
	memcpy(journal.bytes + journal.size, data, size);
	journal.size += size;
}

static void begin(uint64_t max_size)
{
	journal_writer_init(&writer, append, &journal, malloc(journal_writer_room(CONTEXTS, DEPTH)),
			    CONTEXTS, DEPTH);
	journal.size = 0;
	journal_writer_begin(&writer, 0, max_size);
	CHECK(journal.size == 9 && !memcmp(journal.bytes, "\x89XPROF\r\n\2", 9));
	journal.read = journal.size;
}

static struct wire_in next_record(enum record_type wanted)
{
	struct wire_in in = { journal.bytes + journal.read, journal.bytes + journal.size, false },
		       payload;
	uint8_t type;

	CHECK_EQUAL(wire_get_record(&in, &type, &payload), WIRE_RECORD_OK);
	CHECK_EQUAL(type, wanted);
	journal.read = (size_t)(in.at - journal.bytes);
	return payload;
}

/* A stack address or any other word of the sample's process. */
static board_word random_word(const struct journal_sample *sample)
{
	if (random_below(3) == 0)
		return sample->stack_top - random_below(1000);
	return random_bits() >> (64 - 8 * sample->word_size);
}

/* Odd threads belong to a 32-bit process, and each has the id of a thread of the other process. */
static struct journal_sample *change_and_sample(size_t index, size_t changes, size_t depth)
{
	struct thread *thread = &threads[index];
	struct journal_sample *sample = &thread->sample;
	const unsigned word_size = index % 2 ? 4 : 8;

	*sample = (struct journal_sample){ .process = index % 2,
					   .tid = (uint32_t)(100 + index / 2),
					   .time_us = random_below(1u << 30),
					   .weight = 1 + random_below(3),
					   .snapshot = &thread->snapshot,
					   .words.at = thread->words,
					   .stack_top = index % 2 ? 0xbefff000 : 0x7ffffffff000,
					   .word_size = word_size };
	thread->snapshot = (struct snapshot){ .flags = (uint32_t)random_below(2),
					      .condition = (uint32_t)random_below(16),
					      .known = (uint32_t)random_bits(),
					      .pc = random_word(sample),
					      .sp = sample->stack_top - depth * word_size };
	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
		thread->snapshot.registers[i] = random_word(sample);
	while (changes--)
		thread->slots[random_below(DEPTH)] = random_below(3) ? random_word(sample) : 0;
	for (size_t i = depth; i; i--)
		if (thread->slots[i - 1])
			thread->words[sample->words.count++] =
				(struct stack_word){ sample->stack_top - i * word_size,
						     thread->slots[i - 1] };
	return sample;
}

static struct stack_words from(struct stack_words words, board_word address)
{
	while (words.count && words.at->address < address)
		words = (struct stack_words){ words.at + 1, words.count - 1 };
	return words;
}

static bool are_equal(struct stack_words a, struct stack_words b)
{
	return a.count == b.count && !memcmp(a.at, b.at, a.count * sizeof(*a.at));
}

static void check_snapshot(struct wire_in *in, const struct snapshot *got,
			   const struct journal_sample *sample)
{
	const struct snapshot *wanted = sample->snapshot;
	struct stack_word storage[DEPTH];
	struct stack_words words = { storage, 0 };
	board_word same_from;

	CHECK(got->pc == wanted->pc && got->sp == wanted->sp && got->flags == wanted->flags);
	CHECK(got->condition == wanted->condition && got->known == wanted->known &&
	      got->context < CONTEXTS);
	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
		if (got->known >> i & 1)
			CHECK_EQUAL(got->registers[i], wanted->registers[i]);

	const struct stack_words previous = { remembered[got->context],
					      got->flags & SAMPLE_FRESH
						      ? 0
						      : remembered_count[got->context] };

	const struct snapshot_basis basis = { .previous = previous,
					      .history = writer.history ? &readers_history : NULL,
					      .word_size = sample->word_size };

	CHECK(snapshot_get_words(in, got, &basis, &words, DEPTH, &same_from));
	CHECK(are_equal(words, sample->words));
	/* The unwinder takes its callers above this from the previous sample. */
	CHECK(are_equal(from(words, same_from), from(previous, same_from)));
	memcpy(remembered[got->context], storage, words.count * sizeof(*storage));
	remembered_count[got->context] = words.count;
}

/* The agent's quicker reading must agree, and stop at the same place. */
static void check_own_reading(struct wire_in in, const struct sample_record *record,
			      const uint8_t *words)
{
	const struct snapshot *whole = &record->snapshot;
	const uint32_t wanted = (uint32_t)random_bits();
	struct snapshot got;

	CHECK_EQUAL(sample_record_get_weight(&in), (uint32_t)record->weight);
	CHECK_EQUAL(sample_record_get_frame(&in, wanted, &got), record->has_snapshot);
	if (!record->has_snapshot)
		return;
	CHECK(got.pc == whole->pc && got.sp == whole->sp && got.flags == whole->flags);
	CHECK(got.context == whole->context && got.known == (whole->known & wanted));
	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
		if (got.known >> i & 1)
			CHECK_EQUAL(got.registers[i], whole->registers[i]);
	CHECK(in.at == words);
}

static struct sample_record read_back(const struct journal_sample *sample)
{
	const struct wire_in payload = next_record(RECORD_SAMPLE);
	struct wire_in in = payload;
	struct sample_record record;

	CHECK_EQUAL(wire_get(&in), sample->process);
	CHECK(sample_record_get(&in, &record));
	CHECK(record.event == sample->event && record.tid == sample->tid);
	CHECK(record.time_us == sample->time_us && record.weight == sample->weight);
	CHECK_EQUAL(record.has_snapshot, sample->snapshot != NULL);
	check_own_reading(payload, &record, in.at);
	if (sample->snapshot)
		check_snapshot(&in, &record.snapshot, sample);
	return record;
}

static struct sample_record round_trip(const struct journal_sample *sample)
{
	CHECK(journal_write_sample(&writer, sample));
	return read_back(sample);
}

TEST(journal_gives_back_the_stacks_of_more_threads_than_it_has_contexts)
{
	begin(0);
	for (size_t i = 0, index = 0; i < 1500; i++) {
		index = random_below(3) ? index : random_below(THREADS);

		const size_t changes = random_below(10) ? random_below(4) : DEPTH;
		struct journal_sample *sample =
			change_and_sample(index, changes, random_below(DEPTH + 1));

		if (random_below(10) == 0) {
			sample->snapshot = NULL;
			sample->words.count = 0;
		}
		round_trip(sample);
	}
	CHECK_EQUAL(writer.size, journal.size);
}

/* A sample that is dropped on its way leaves the next one with a parent that was never written. */
TEST(journal_trusts_a_lineage_only_if_it_has_written_the_parent)
{
	static struct stack_word last[THREADS][DEPTH];
	size_t counts[THREADS] = { 0 };
	uint32_t numbers[THREADS] = { 0 };

	begin(0);
	writer.history = &writers_history;
	for (uint32_t number = 1, index = 0; number < 3000; number++) {
		index = random_below(200) ? index : (uint32_t)random_below(THREADS);

		struct journal_sample *sample =
			change_and_sample(index, random_below(3), DEPTH - random_below(3));
		const struct stack_words old = { last[index], counts[index] };

		sample->lineage =
			(struct words_lineage){ number, numbers[index],
						stack_words_same_tail(sample->words, old) };
		memcpy(last[index], sample->words.at, sample->words.count * sizeof(**last));
		counts[index] = sample->words.count;
		numbers[index] = number;
		if (random_below(10))
			round_trip(sample);
	}
}

TEST(journal_codes_an_unchanged_stack_in_a_few_bytes_and_renews_it_now_and_then)
{
	size_t fresh = 0;

	begin(0);
	change_and_sample(0, 3 * DEPTH, DEPTH);
	for (int i = 0; i < 600; i++) {
		struct journal_sample *sample = change_and_sample(0, 0, DEPTH);
		const size_t before = journal.size;

		sample->snapshot->known = 0;
		if (round_trip(sample).snapshot.flags & SAMPLE_FRESH)
			fresh++;
		else
			CHECK(journal.size - before < 48);
	}
	CHECK_EQUAL(fresh, 3);
	journal_writer_forget_stacks(&writer);
	CHECK(round_trip(change_and_sample(0, 0, DEPTH)).snapshot.flags & SAMPLE_FRESH);
}

TEST(journal_gives_back_stacks_through_a_history_that_wraps_and_is_renewed)
{
	size_t renewals = 0;

	begin(0);
	writer.history = &writers_history;
	for (size_t i = 0; i < 2500; i++) {
		const size_t changes = random_below(10) ? random_below(4) : DEPTH;
		const struct journal_sample *sample =
			change_and_sample(random_below(THREADS), changes, random_below(DEPTH + 1));

		renewals += (round_trip(sample).snapshot.flags & SAMPLE_NEW_HISTORY) != 0;
	}
	CHECK_EQUAL(renewals, 2);
}

TEST(journal_recalls_a_stack_that_comes_back_unless_the_reader_has_lost_its_history)
{
	struct stack_word storage[DEPTH];
	struct stack_words words = { storage, 0 };
	const struct snapshot_basis basis = { .history = &readers_history, .word_size = 8 };
	struct sample_record record;
	board_word same_from;

	begin(0);
	writer.history = &writers_history;
	/* Each word is another code address, and the shallow sample leaves no old words. */
	for (size_t i = 0; i < DEPTH; i++)
		threads->slots[i] = 0x10000 + 0x1234 * i;
	round_trip(change_and_sample(0, 0, DEPTH));
	round_trip(change_and_sample(0, 0, 0));

	struct journal_sample *sample = change_and_sample(0, 0, DEPTH);
	const size_t before = journal.size;

	sample->snapshot->known = 0;
	round_trip(sample);
	CHECK(journal.size - before < 64);

	journal.read = before;
	readers_history.is_lost = true;

	struct wire_in in = next_record(RECORD_SAMPLE);

	CHECK(wire_get(&in) == sample->process && sample_record_get(&in, &record));
	CHECK(!snapshot_get_words(&in, &record.snapshot, &basis, &words, DEPTH, &same_from));
}

TEST(journal_keeps_apart_threads_of_two_processes_with_one_id)
{
	begin(0);
	for (size_t index = 0; index < 2; index++)
		CHECK(round_trip(change_and_sample(index, 9, DEPTH)).snapshot.flags & SAMPLE_FRESH);
}

/* The writer's room is exact, so AddressSanitizer sees if the largest sample overruns it. */
TEST(journal_gives_back_the_largest_sample)
{
	uint64_t values[JOURNAL_MAX_VALUES];
	struct journal_label labels[JOURNAL_MAX_LABELS];
	board_word chain[JOURNAL_MAX_KERNEL_DEPTH], pc = 0;
	bool is_text;

	begin(0);
	for (size_t i = 0; i < DEPTH; i++)
		threads->slots[i] = (board_word)(1 + i % 2 * 2) << 62;
	for (size_t i = 0; i < COUNT(chain); i++) {
		chain[i] = (board_word)(i % 2) << 63 | i;
		values[i % COUNT(values)] = ~i;
		labels[i % COUNT(labels)] = (struct journal_label){ ~(uint32_t)i, i % 2, ~i };
	}

	struct journal_sample sample = *change_and_sample(0, 0, DEPTH);

	sample.snapshot->known = UINT32_MAX;
	sample.values = values;
	sample.value_count = COUNT(values);
	sample.labels = labels;
	sample.label_count = COUNT(labels);
	sample.kernel_chain = chain;
	sample.kernel_depth = COUNT(chain);

	struct sample_record record = round_trip(&sample);

	for (size_t i = 0; i < COUNT(values); i++)
		CHECK_EQUAL(wire_get(&record.values), values[i]);
	for (size_t i = 0; i < COUNT(labels); i++) {
		CHECK_EQUAL(wire_get(&record.labels), labels[i].key);
		CHECK_EQUAL(wire_get_flagged(&record.labels, &is_text), labels[i].value);
		CHECK_EQUAL(is_text, labels[i].is_text);
	}
	for (size_t i = 0; i < COUNT(chain); i++) {
		pc = wire_add_difference(pc, wire_get(&record.kernel_chain));
		CHECK_EQUAL(pc, chain[i]);
	}
	CHECK(record.kernel_chain.at == record.kernel_chain.end);
}

TEST(journal_names_a_thread_when_its_name_is_new)
{
	static const char names[][16] = { "main", "main\0stale", "mainloop", "main" };

	begin(0);
	for (size_t i = 0; i < COUNT(names); i++) {
		struct journal_sample *sample = change_and_sample(1, 5, DEPTH);

		sample->thread_name = names[i];
		CHECK(journal_write_sample(&writer, sample));
		if (i != 1) {
			struct wire_in in = next_record(RECORD_THREAD);

			CHECK(wire_get(&in) == sample->process && wire_get(&in) == sample->tid);
			CHECK(wire_get(&in) == strlen(names[i]) &&
			      !memcmp(in.at, names[i], strlen(names[i])));
		}
		read_back(sample);
	}
}

TEST(journal_stays_under_its_cap_and_still_has_room_to_end)
{
	for (uint64_t cap = 2000; cap < 2300; cap += 7) {
		struct journal_sample *sample;

		begin(cap);
		while (journal_write_sample(&writer, sample = change_and_sample(0, 2, 20)))
			read_back(sample);
		CHECK(writer.full && !journal_write_text(&writer, 0, ""));
		CHECK(journal_write_numbers(
			&writer, RECORD_CLOCK, 0,
			(uint64_t[]){ UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX }, 4));
		CHECK(journal_write_end(&writer));
		next_record(RECORD_CLOCK);
		next_record(RECORD_END);
		CHECK(journal.size <= cap && journal.size > cap / 2);
	}
}
