/* Turns captures into one profile: a journal while it runs, with rotation, and a gperftools file
 * at its end. For the service thread. */
#pragma once

#include "core/capture.h"
#include "shared/records.h"
#include "shared/stack_record.h"

struct recorder_options {
	enum sampling_clock clock;
	uint32_t period_us;
	struct process_record process; /* The recorder adds the machine, pid and time. */
	uint64_t max_size;
	uint32_t max_files;
	uint64_t exit_patience; /* How long finishing the file may delay the exit. */
	uint64_t sync_interval; /* 0 leaves it to the kernel. */
	const char *path;       /* It must stay valid until recorder_close. */
	bool resume;            /* See journal_open. */
	bool deferred;          /* No file is made until there is a sample. */
};

/* Returns 0, or a negative errno with nothing left open. */
long recorder_open(const struct recorder_options *options);

/*
 * Opens the file, unless that is deferred. Returns 0 or a negative errno. After a failure, the
 * caller may change the text at `path` and try again.
 */
long recorder_create_file(void);

/*
 * The profile's CPU time counts between these two calls. The agent's work before and after them can
 * take long, and the kernel may spin the thread that waits for it. That is no time of the
 * program's.
 */
void recorder_sampling_starts(void);
void recorder_sampling_stops(void);

/* CPU time of the other agent's thread. It counts even after the sampling has stopped, since the
 * last audit finds it only then. */
void recorder_add_agent_time(uint32_t microseconds);

void recorder_add(struct capture *capture, const char thread_name[16]);

/* `tid` is 0 if the loss is not that of one thread. */
void recorder_add_loss(enum loss_reason reason, int tid, uint32_t periods);

/* A number that differs for each file of this process, or 0 while there is none. */
uint32_t recorder_file_number(void);

/* The file's directory. While there is no file, it is of no use. */
int recorder_directory(void);

/* There must be a file. The name is for a thread that has no sample there. */
void recorder_add_stack(const struct stack_record *record, const char thread_name[16]);

/* Writes the note once to the current file, and once to each later one. */
void recorder_note(enum note_kind kind);

/* Writes out what has waited long enough, or with `force` everything. Returns the microseconds
 * until the rest is due. */
#define RECORDER_NOTHING_WAITS UINT32_MAX
uint32_t recorder_tick(uint64_t now, bool force);

/* These close and reopen the recorder's descriptors. Nothing else may be called in between. */
void recorder_suspend(void);
void recorder_resume(void);

/* The negative errno that ended writing, or 0. */
long recorder_error(void);

/* Returns the size of the finished file: 0 if there is none, or after a failure. */
uint64_t recorder_close(void);
