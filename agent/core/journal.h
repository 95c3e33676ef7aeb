/*
 * An agent's journal file, which is only appended to. Any prefix of it is a valid profile. Only the
 * service thread uses it.
 */
#pragma once

#include "core/output.h"
#include "shared/journal_writer.h"

/* An agent's journal has one process and one event at a time, and keeps the stacks of this many
 * threads. */
#define OWN_PROCESS 0
#define OWN_EVENT 0
#define OWN_CONTEXTS 8
/* The most bytes from a journal's start to the end of its first process record. */
#define JOURNAL_START_SIZE                                                                         \
	(JOURNAL_HEADER_SIZE + EVENT_RECORD_MAX + PROCESS_RECORD_MAX + 2 * JOURNAL_FRAMING)

struct journal {
	uint64_t max_size;            /* 0 if there is no cap. */
	uint32_t process;             /* Its number, which is OWN_PROCESS until an exec. */
	struct journal_writer writer; /* Its sink is output_sink, with `output`. */
	struct output_location location;
	struct output output;
};

/*
 * Opens the file at `journal->location`, and truncates it unless `resume` is set and it holds what
 * `process` wrote before an exec. Returns -EBUSY if another process is writing it. After any
 * failure the journal still accepts records, and drops them.
 */
long journal_open(struct journal *journal, const struct event_record *event,
		  const struct process_record *process, bool resume);
void journal_close(struct journal *journal);

/*
 * Whether `process` wrote the journal that starts with these bytes. JOURNAL_START_SIZE of them are
 * enough.
 */
bool journal_is_of(const uint8_t *start, size_t size, const struct process_record *process);

/* Continues a closed journal. Sets `output.error` if the name now belongs to another file. */
void journal_reopen(struct journal *journal);

/* Renames NAME to NAME.1, NAME.1 to NAME.2 and so on, so that with a new NAME there are at most
 * `files`. Returns 0 or a negative errno. */
long journal_shift_files(const struct journal *journal, uint32_t files);

/* Reads an open journal's records from its start. The buffer must fit the largest record. */
struct journal_reader {
	int fd;
	uint64_t offset;
	uint8_t *buffer;
	size_t size;
	struct wire_in in;
	enum wire_record (*next)(struct wire_in *in, uint8_t *type, struct wire_in *payload);
};

void journal_reader_init(struct journal_reader *reader, const struct journal *journal,
			 uint8_t *buffer, size_t size);

/* False at the end, or at damage. The payload lasts until the next call. */
bool journal_read(struct journal_reader *reader, uint8_t *type, struct wire_in *payload);
