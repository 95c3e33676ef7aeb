/* Writes a journal, for any recorder and any number of processes. It does no I/O and allocates
 * nothing. One thread at a time may use a writer. Freestanding.
 *
 * An event, process, module or text must be written before the first sample that refers to it. */
#pragma once

#include "shared/records.h"
#include "shared/snapshot.h"

/* The most bytes that a record adds to its payload, including the process number. */
#define JOURNAL_FRAMING (1 + 2 * WIRE_MAX_VARINT + WIRE_CHECK_SIZE)
#define JOURNAL_MAX_VALUES 8
/* For records that are about no process: events, texts and the end. */
#define JOURNAL_NO_PROCESS UINT32_MAX

/* Receives the next bytes of the journal. It handles write errors itself. */
typedef void journal_sink(void *arg, const void *data, size_t size);

/* A thread's last snapshot, against which its next one is coded. */
struct journal_context {
	uint32_t process, tid, age;
	uint32_t last_used; /* 0 if it is free. */
	uint32_t lineage_number;
	char thread_name[16];
	struct stack_word *end; /* The words end here, so that the outer ones need not be moved. */
	size_t count;
};

struct journal_writer {
	uint64_t size;     /* The journal's size so far. */
	uint64_t max_size; /* 0 if there is no cap. */
	bool full;         /* A record was refused because of the cap. */
	/* Null, unless the journal has one process at a time, whose record has `has_history`. */
	struct word_history *history;
	/* The rest is private. */
	journal_sink *sink;
	void *arg;
	struct journal_context *contexts, *contexts_end;
	uint32_t samples, history_samples_left;
	uint8_t *payload;
};

/* `key` is the number of a text, and so is `value` if `is_text` is set. */
struct journal_label {
	uint32_t key;
	bool is_text;
	uint64_t value;
};

/* Any list may be empty, and none may exceed its JOURNAL_MAX_ limit. */
struct journal_sample {
	uint32_t process, event, tid;
	const char *thread_name; /* 16 bytes that include a NUL, or null. */
	uint64_t time_us;        /* The time since the start in its process record. */
	uint64_t weight;         /* The first value. */
	const uint64_t *values;  /* The others. */
	const struct journal_label *labels;
	const board_word *kernel_chain; /* The interrupted pc, and then return addresses. */
	size_t value_count, label_count, kernel_depth;
	/* Null if it has no user stack. The writer sets its context and SAMPLE_FRESH. */
	struct snapshot *snapshot;
	struct stack_words words; /* No more than the writer was given room for. */
	struct words_lineage lineage;
	board_word stack_top; /* Values from sp up to here are stack addresses. */
	unsigned word_size;   /* The word size of its process. */
	/*
	 * An optional callback that runs before the sample is coded. It gets the words that may
	 * have changed since the thread's last sample, and can write the modules that they point
	 * into.
	 */
	void (*introduce)(const struct journal_sample *sample, struct stack_words changed);
};

/* The memory that a writer needs to keep `contexts` threads' stacks of up to `words` words. */
size_t journal_writer_room(size_t contexts, size_t words);

/* `room` is aligned as from malloc, and must outlive the writer. `contexts` is from 1 to
 * JOURNAL_CONTEXTS. */
void journal_writer_init(struct journal_writer *writer, journal_sink *sink, void *arg, void *room,
			 size_t contexts, size_t words);

/* Starts a new journal if `size` is 0, and otherwise continues one of that many bytes. */
void journal_writer_begin(struct journal_writer *writer, uint64_t size, uint64_t max_size);

/* Makes the next sample of every thread independent of earlier ones. */
void journal_writer_forget_stacks(struct journal_writer *writer);

/*
 * Each of these returns false if the record would exceed the cap, and for all later records. Room
 * is reserved for the records that close a journal: clocks, and the end record.
 */
bool journal_write(struct journal_writer *writer, enum record_type type, uint32_t process,
		   const uint8_t *payload, const uint8_t *end);

/* For records of up to four numbers. */
bool journal_write_numbers(struct journal_writer *writer, enum record_type type, uint32_t process,
			   const uint64_t *numbers, size_t count);

bool journal_write_event(struct journal_writer *writer, const struct event_record *event);

/* `number` is below JOURNAL_MAX_PROCESSES. Reusing a number ends the process that had it. */
bool journal_write_process(struct journal_writer *writer, uint32_t number,
			   const struct process_record *process);

/* A text for labels. It is cut at JOURNAL_MAX_NAME bytes. */
bool journal_write_text(struct journal_writer *writer, uint32_t number, const char *text);

/* Also writes the thread's name, unless the reader is known to have it. */
bool journal_write_sample(struct journal_writer *writer, const struct journal_sample *sample);

/* For a caller that codes the snapshot itself. Writes the thread's name to the journal, and the
 * sample's payload up to its snapshot to `out`. Returns the end of that. */
uint8_t *journal_start_sample(struct journal_writer *writer, const struct journal_sample *sample,
			      uint8_t *out);

bool journal_write_end(struct journal_writer *writer);
