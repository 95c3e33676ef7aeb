/* Splits a journal into records, and skips over damage. */
#include "profile/journal.h"

#include <string.h>

#include "base/lines.h"
#include "profile/journal_records.h"

/* Past damage, only records up to this size are looked for, which bounds the search. */
#define MAX_RESYNC_RECORD 4096
/* The highest type to look for after damage. It leaves room for future types. */
#define LAST_RESYNC_TYPE 31
/* Each of its bytes may have gained a carriage return. */
#define LONGEST_SPOILT_RECORD                                                                      \
	(2 * ((size_t)JOURNAL_MAX_PAYLOAD + 1 + WIRE_MAX_VARINT + WIRE_CHECK_SIZE))

typedef bool record_reader(struct journal *journal, uint8_t type, struct wire_in *in);

/* Moves to the next intact record. Returns false if there is none. */
static bool find_record(struct journal_source *source)
{
	for (struct wire_in in = journal_source_peek(source, 1); in.at < in.end;) {
		struct wire_in payload;
		uint8_t type;

		journal_source_skip(source, 1);
		in = journal_source_peek(source, MAX_RESYNC_RECORD);

		struct wire_in probe = { in.at, in.at + MIN(in.end - in.at, MAX_RESYNC_RECORD),
					 false };

		if (in.at < in.end && *in.at <= LAST_RESYNC_TYPE &&
		    wire_get_record(&probe, &type, &payload) == WIRE_RECORD_OK)
			return true;
	}
	return false;
}

static bool is_at_end(struct journal_source *source)
{
	struct wire_in in = journal_source_peek(source, 1);

	return in.at == in.end;
}

static void read_records(struct journal *journal, struct journal_source *source,
			 record_reader *read)
{
	size_t first_damage = 0, skipped = 0;

	while (!is_at_end(source)) {
		size_t start = source->position;
		struct wire_in payload;
		uint8_t type;

		if (journal_source_next(source, &type, &payload)) {
			journal->summary->ended = type == RECORD_END;
			if (read(journal, type, &payload))
				continue;
		} else if (!find_record(source)) {
			journal->summary->cut_at = start;
			break;
		}
		first_damage = skipped ? first_damage : start;
		skipped += source->position - start;
		journal_forget_stacks(journal);
		if (journal->has_waits)
			wait_ledger_note_damage(journal->reading->waits);
	}
	journal->summary->damaged |= skipped != 0;
	if (skipped)
		notice_damage(
			journal->reading->notices,
			"%s: %zu damaged bytes were skipped, first at byte %zu of its journal. The "
			"rest is reported",
			journal->path, skipped, first_damage);
}

/* Moves past the header, and returns its version. -1 if there is no header. */
static int read_header(struct journal_source *source)
{
	struct wire_in in = journal_source_peek(source, JOURNAL_HEADER_SIZE);

	if (in.end - in.at < JOURNAL_HEADER_SIZE ||
	    memcmp(in.at, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE) != 0)
		return -1;
	journal_source_skip(source, JOURNAL_HEADER_SIZE);
	return in.at[JOURNAL_MAGIC_SIZE];
}

/* Whether the record at the start of `in` is intact once each CR LF is an LF again. */
static bool has_gained_returns(struct wire_in in)
{
	byte_buffer plain = { 0 };
	struct wire_in payload;
	uint8_t type;

	in.end = in.at + MIN((size_t)(in.end - in.at), LONGEST_SPOILT_RECORD);
	for (; in.at < in.end; in.at++)
		if (*in.at != '\r' || in.at + 1 == in.end || in.at[1] != '\n')
			*PUSH(plain) = *in.at;

	const bool intact =
		plain.count &&
		wire_get_record(&(struct wire_in){ plain.at, plain.at + plain.count, false }, &type,
				&payload) == WIRE_RECORD_OK;

	RELEASE(plain);
	return intact;
}

/* A whole journal in lines survives a copy in text mode. The binary parts of a file do not. */
static bool is_spoilt_by_line_ends(struct journal_source source)
{
	struct wire_in payload;
	uint8_t type;

	if (!journal_source_has_crlf(&source))
		return false;
	if (source.is_wrapped)
		return !journal_is_whole(source);
	read_header(&source);
	while (journal_source_next(&source, &type, &payload))
		;

	const bool spoilt = has_gained_returns(journal_source_peek(&source, LONGEST_SPOILT_RECORD));

	journal_source_deinit(&source);
	return spoilt;
}

bool journal_read(const struct reading *reading, const char *path, struct journal_source source,
		  const struct profile_kind *kind, struct journal_summary *summary,
		  struct error *err)
{
	static record_reader *const readers[JOURNAL_VERSION + 1] = {
		[1] = journal_take_version_1, [2] = journal_take_record
	};
	struct journal journal = {
		.reading = reading, .path = path, .wanted = kind, .summary = summary
	};
	const size_t size = source.rest.size, first = reading->profile->recordings.count;

	summary->is_refused = is_spoilt_by_line_ends(source);
	if (summary->is_refused)
		return fail(err,
			    "%s: this is a profile whose line ends were changed; copy it again in "
			    "binary mode",
			    path);

	const int version = read_header(&source);

	kernel_code_init(&journal.kernel, reading->profile, reading->notices, path,
			 reading->kallsyms);
	if (version > 0 && version <= JOURNAL_VERSION)
		read_records(&journal, &source, readers[version]);
	else if (version >= 0)
		fail(&journal.refusal,
		     "%s: its format version is %d, and this crossprof reads versions 1 to %d. "
		     "Use a newer crossprof",
		     path, version, JOURNAL_VERSION);
	/* An idle board has no process to tell of, and its totals are still worth a report. */
	if (journal.capture && !journal.has_process && !reading->profile->kind.is_backtrace)
		journal_take_process(&journal, 0, &(struct process_record){ 0 });
	journal_finish_stops(&journal, first);
	journal_finish_waits(&journal);
	journal_deinit(&journal);
	journal_source_deinit(&source);
	summary->is_refused = *journal.refusal.text && !journal.has_process;
	if (summary->is_refused)
		return fail(err, "%s", journal.refusal.text);
	if (*journal.refusal.text)
		notice(reading->notices, "%s. The rest is reported", journal.refusal.text);
	return journal.has_process ||
	       fail(err, "%s: the file is cut short or damaged inside its header; it has %zu bytes",
		    path, size);
}

static void count_leaf(void *leaves, const struct raw_sample *sample)
{
	if (sample->snapshot && sample->periods && !sample->recording->capture)
		map_slot(leaves, sample->snapshot->pc, 0)->number += sample->periods;
}

/* Only a damaged file needs these, so the first reading does not spend time on them. */
void journal_count_leaves(struct journal_source source, struct map *leaves)
{
	struct profile scratch = { 0 };
	struct notices repeated = { 0 };
	struct error err;
	const struct reading reading = { .profile = &scratch,
					 .notices = &repeated,
					 .take = count_leaf,
					 .arg = leaves,
					 .waits = wait_ledger_open(&scratch, 0, 0) };

	journal_read(&reading, "", source, &kind_cpu, &(struct journal_summary){ 0 }, &err);
	wait_ledger_close(reading.waits);
	notices_drop(&repeated);
	profile_deinit(&scratch);
}

bool journal_starts_with_event(struct bytes start, const char *name)
{
	struct event_record event;
	struct wire_in payload;
	uint8_t type;

	if (start.size <= JOURNAL_HEADER_SIZE || !bytes_start_with(start, JOURNAL_MAGIC))
		return false;

	struct wire_in in = { start.data + JOURNAL_HEADER_SIZE, start.data + start.size, false };

	return wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK && type == RECORD_EVENT &&
	       event_record_get(&payload, &event) && event.name.size == strlen(name) &&
	       memcmp(event.name.data, name, event.name.size) == 0;
}

bool journal_is_whole(struct journal_source source)
{
	bool sound = read_header(&source) >= 0;
	struct wire_in payload;
	uint8_t type = 0;

	while (sound && !is_at_end(&source))
		sound = journal_source_next(&source, &type, &payload);
	journal_source_deinit(&source);
	return sound && type == RECORD_END;
}
