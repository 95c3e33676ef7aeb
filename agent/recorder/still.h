/*
 * A still is one stack for each thread of a process, as in a crash file or a backtrace. This builds
 * its journal in memory. It lasts until the program ends.
 */
#pragma once

#include "recorder/live_memory.h"
#include "recorder/processes.h"
#include "recorder/stack_copy.h"
#include "runtime/buffer.h"
#include "shared/crash_records.h"
#include "shared/futex_labels.h"

/* Room for what still_start_journal and still_introduce write, and for the end record. */
#define STILL_FRAME_SIZE 512

struct still {
	struct process_view view;
	struct process *process;
	struct live_memory memory;
	/* The records that follow the process's introduction. The caller may take them away. */
	struct buffer records;
	size_t max_size; /* For all of those. The caller may set it. */
	/* The rest is private. */
	struct processes table;
	struct journal_writer writer, draft_writer;
	struct buffer draft;
	const struct stack_copy *copy;
	const char *texts[32];
	uint8_t *room;
};

struct still_thread {
	uint32_t tid;
	const char *state;    /* For LABEL_STATE, or null. It must be a constant, */
	const char *no_stack; /* and so must this. If it is set, the snapshot is not used. */
	struct snapshot snapshot;
	struct futex_labels futex;
	/* If this is set, the thread has moved on, and no other memory of it may be read. */
	const struct stack_copy *copy;
	/* Results of still_draft. */
	struct memory_region region;
	bool is_cut; /* A part of the stack could not be read. */
};

/* Sets up a writer that appends records, with no header, to `out`. */
void still_writer_init(struct journal_writer *writer, struct buffer *out);

/* Writes the journal's header and its event. */
void still_start_journal(struct journal_writer *writer);

/*
 * `tid` is a thread that has not ended. Returns 0, or the negative errno for which the process's
 * memory cannot be read. Its threads can then still be listed, with `no_stack`.
 */
long still_open(struct still *still, uint32_t pid, uint32_t tid, unsigned word_size,
		uint32_t number);

/* Writes what comes before `records`. */
void still_introduce(const struct still *still, struct journal_writer *writer,
		     uint64_t unix_time_us, const struct stop_record *stop);

/* Reads the mappings again. False if any code that `records` describes has gone. */
bool still_refresh(struct still *still, uint32_t tid);

/* Codes the thread's sample, in place of any earlier draft. */
void still_draft(struct still *still, struct still_thread *thread);

/* Adds the last draft, which is this thread's, and its stack's record, as far as they fit. */
void still_keep(struct still *still, const struct still_thread *thread);
