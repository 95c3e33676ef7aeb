/* Interprets a journal's records, for journal.c and journal_version_1.c. */
#pragma once

#include "profile/journal.h"
#include "profile/kernel_code.h"
#include "profile/wait_ledger.h"
#include "shared/records.h"
#include "shared/sample_record.h"

/* One process, from its record until another takes its number. */
struct journal_process {
	struct process_record record;
	struct space space; /* It also has the index of the recording. */
	struct map threads; /* From a tid to the index of its thread. */
};

/* The stack words of a context's last sample. */
struct journal_stack {
	struct stack_words words;
	size_t capacity;
	uint64_t number;                     /* As in struct words_kinship. */
	const struct journal_process *owner; /* Null after damage, until a fresh sample. */
};

struct journal {
	const struct reading *reading;
	const char *path;
	const struct profile_kind *wanted;
	struct journal_summary *summary;
	const struct event *event; /* The one that is reported, or null. */
	struct event reported;     /* What `event` points to. */
	uint64_t event_number, period;
	uint64_t wait_event_number; /* With `has_waits`. */
	uint32_t capture;           /* As in struct recording. */
	struct error refusal;       /* Why an event was left out, if one was. */
	bool has_process, is_user_time, has_waits;
	struct map processes, texts; /* Both are keyed by number. */
	struct map images; /* From a path and a word size to the last image, in the pool. */
	VECTOR(struct journal_process *) all_processes;
	struct kernel_code kernel;
	struct journal_stack stacks[JOURNAL_CONTEXTS], spare;
	uint64_t stacks_read;
	struct word_history *history; /* Null until a sample needs it. */
	struct journal_repeat *repeats[WAIT_REPEATS];
};

/* Those that return a bool return false for an invalid record. */
bool journal_take_record(struct journal *journal, uint8_t type, struct wire_in *in);
bool journal_take_version_1(struct journal *journal, uint8_t type, struct wire_in *in);

void journal_take_event(struct journal *journal, const struct event_record *record);
void journal_take_process(struct journal *journal, uint64_t number,
			  const struct process_record *record);

/* Null if there is none. */
struct journal_process *journal_process(const struct journal *journal, uint64_t number);

/* The index of a process's thread, under its present name. */
uint32_t journal_thread(const struct journal *journal, const struct journal_process *process,
			uint64_t tid);

/* For the records that both versions have in common, after any process number. */
bool journal_take_about(struct journal *journal, struct journal_process *process, uint8_t type,
			struct wire_in *in);

/* `words` is at the snapshot's stack words. `labels` is NO_LABELS or from profile_labels(). */
bool journal_take_sample(struct journal *journal, struct journal_process *process,
			 struct sample_record *record, uint32_t labels, struct wire_in *words);

/* Passes a finished sample to the reading. */
void journal_hand_on(struct journal *journal, const struct raw_sample *sample);

/* The records of a journal from outside. There must be an event. */
bool journal_take_scope(struct journal *journal, struct wire_in *in);
bool journal_take_totals(struct journal *journal, struct wire_in *in);
bool journal_take_process_name(struct journal *journal, const struct journal_process *process,
			       struct wire_in *in);

/* Returns false unless it is the event of waits, and follows that of a clock. */
bool journal_take_wait_event(struct journal *journal, const struct event_record *record,
			     const char *name);
bool journal_read_wait(struct sample_record *record, struct raw_wait *wait);
bool journal_take_wait_record(struct journal *journal, const struct journal_process *process,
			      uint8_t type, struct wire_in *in);
void journal_finish_waits(struct journal *journal);

/* The first keeps a copy of a wait's sample, if the journal may repeat it. */
void journal_keep_wait(struct journal *journal, const struct journal_process *process,
		       const struct raw_sample *sample);
bool journal_repeat_wait(struct journal *journal, const struct journal_process *process,
			 struct wire_in *in);
void journal_forget_repeats(struct journal *journal);

/* The records of crashes, backtraces and stack use. */
bool journal_take_stop(struct journal *journal, const struct journal_process *process,
		       struct wire_in *in);
bool journal_take_invalid_access(struct journal *journal, const struct journal_process *process,
				 struct wire_in *in);
bool journal_take_stack(struct journal *journal, const struct journal_process *process,
			struct wire_in *in);

/* Tells the file's recordings, which begin at this index, whether it was intact. */
void journal_finish_stops(struct journal *journal, size_t first_recording);

/* Fills in the words of a sample that has a snapshot. Where they are shared with a sample that was
 * lost, the stack ends early. */
void journal_read_words(struct journal *journal, const struct journal_process *process,
			struct raw_sample *sample, struct wire_in *in);

/* After damage, nothing is known of the stacks that the next samples are coded against. */
void journal_forget_stacks(struct journal *journal);

void journal_deinit(struct journal *journal);
