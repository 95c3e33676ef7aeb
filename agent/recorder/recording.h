/* Turns the samples of any source into the journal, and rotates its files. */
#pragma once

#include "recorder/kernel_symbols.h"
#include "recorder/processes.h"
#include "recorder/settings.h"
#include "recorder/wait_facts.h"
#include "shared/outside_records.h"

/* A thread's state in user space, before the program's data is filtered out of it. */
struct user_state {
	unsigned word_size; /* 4 or 8, or 0 if the sample has no user state. */
	/* The source sets the pc, sp, registers, `known`, flags and condition, and may set
	 * `system_call` and `vector_bytes`. */
	struct snapshot snapshot;
	/* The copy of the stack from sp upward, in up to two pieces. Each is aligned to a word. */
	struct wire_bytes stack[2];
	bool is_copy_full; /* The copy ended at its limit, and not at a page that was unreadable. */
};

struct taken_sample {
	struct process *process;
	uint32_t tid;
	uint64_t time_us; /* As from sys_now(). */
	uint64_t weight;
	const uint64_t *kernel_chain;
	size_t kernel_depth;
	struct user_state user;
	struct wait_facts *wait; /* Null, unless the thread has begun a wait. */
};

struct recording {
	const struct recorder_settings *settings;
	struct processes processes;
	/* A source adds to the figures and the notes. The figures restart with each file. */
	struct totals_record totals;
	struct kernel_symbols *kernel; /* A source that samples the kernel opens it. */
	uint64_t samples, waits, lost; /* In all files. `lost` lacks the present one's. */
	uint32_t journal; /* It counts from 1, and rises whenever the processes get new numbers. */
	/* A source may set these when it opens. The second is its own limit on a stack copy. */
	bool sees_whole_board;
	uint32_t stack_bytes;
	struct recording_file *file; /* Private. */
};

/* Creates the first file. False, after a message, if it cannot. */
bool recording_open(struct recording *recording, enum outside_method method,
		    const struct event_record *event);

/* Times in the journal count from this call. */
void recording_start(struct recording *recording);

/* Reduces the sample to a sparse snapshot, and writes it with all that it refers to. False if it is
 * larger than a whole file. */
bool recording_add(struct recording *recording, struct taken_sample *sample);

/* A time as the journal gives it. */
uint64_t recording_time(const struct recording *recording, uint64_t time_us);

/* These write any other record about a process, unless the file is full. The second is for one that
 * the present journal has under that number. */
void recording_write(struct recording *recording, struct process *process, enum record_type type,
		     const uint8_t *payload, const uint8_t *end);
void recording_write_about(struct recording *recording, uint32_t number, enum record_type type,
			   const uint8_t *payload, const uint8_t *end);

/* How many bytes the file has left. A sample that does not fit begins the next file by itself. */
uint64_t recording_room(const struct recording *recording);
void recording_rotate(struct recording *recording, uint64_t time_us);

/* Hands what is buffered to the kernel. False, after a message, once the file cannot be written. */
bool recording_flush(struct recording *recording);

/* Ends the journal in good order, or without `keep` removes it. False as above. */
bool recording_close(struct recording *recording, bool keep);
