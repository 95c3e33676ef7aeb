/* The append-only file of checked records. Any prefix of it is a valid profile.
 * For the service thread. */
#pragma once

#include "core/output.h"
#include "shared/records.h"

#define JOURNAL_FRAMING (1 + WIRE_MAX_VARINT + WIRE_CHECK_SIZE)
#define JOURNAL_START_SIZE (JOURNAL_HEADER_SIZE + PROCESS_RECORD_MAX + JOURNAL_FRAMING)

struct journal {
	struct output_place place;
	struct output output;
	uint64_t max_size; /* 0 if there is no cap. */
	bool full;         /* A record was refused because of the cap. */
};

/* Opens the file in `journal->place`. It is emptied, unless `resume` is set and it holds what
 * `process` wrote before an exec. -EBUSY if another process is writing it. On any failure the
 * journal still takes records, and drops them. */
long journal_open(struct journal *journal, const struct process_record *process, bool resume);
void journal_close(struct journal *journal);

/* Whether `process` wrote the journal that starts with these bytes, of JOURNAL_START_SIZE at most.
 */
bool journal_is_of(const uint8_t *start, size_t size, const struct process_record *process);

/* Goes on after a close. It fails if the name has since been given to another file. */
void journal_reopen(struct journal *journal);

/* False if the record would pass the cap, and from then on. The records that end a file have
 * room set aside. */
bool journal_append(struct journal *journal, enum record_type type, const uint8_t *payload,
		    const uint8_t *end);

/* Renames NAME to NAME.1, NAME.1 to NAME.2 and so on, so that with a new NAME there are at most
 * `files`. Returns 0 or a negative errno. */
long journal_shift_files(const struct journal *journal, uint32_t files);

/* Reads an open journal's records from its start, through a buffer that holds any one of them. */
struct journal_reader {
	int fd;
	uint64_t offset;
	uint8_t *buffer;
	size_t size;
	struct wire_in in;
};

void journal_reader_init(struct journal_reader *reader, int fd, uint8_t *buffer, size_t size);

/* False at the end, or at damage. The payload lasts until the next call. */
bool journal_read(struct journal_reader *reader, uint8_t *type, struct wire_in *payload);
