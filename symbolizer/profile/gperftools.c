#include "profile/gperftools.h"

#include <string.h>

#include "profile/journal_source.h"
#include "profile/maps.h"

#define HEADER_WORDS 3
#define MAX_HEADER_WORDS 64
#define JAVA_VERSION 1
#define MAX_VERSION 255
#define DEFAULT_PERIOD 10000

bool gperftools_next(struct cursor *in, size_t word_size, struct gperftools_record *record)
{
	record->count = cursor_unsigned(in, word_size);
	record->pcs.count = 0;

	uint64_t depth = cursor_unsigned(in, word_size);

	/* Checked against the bytes left, so a damaged depth never sizes an allocation. */
	in->bad |= depth > cursor_remaining(in) / word_size;
	for (; !in->bad && depth; depth--)
		*PUSH(record->pcs) = cursor_unsigned(in, word_size);
	return !in->bad && (record->count || record->pcs.count != 1 || *record->pcs.at);
}

static void find_end(struct gperftools_file *file, const struct file_contents *mapped)
{
	struct cursor in = file->records;
	struct gperftools_record record = { 0 };
	size_t end = in.offset;

	while (gperftools_next(&in, file->word_size, &record)) {
		file_pass(mapped, in.bytes.data + end, in.bytes.data + in.offset);
		end = in.offset;
		file->is_ours |= !record.count && record.pcs.count == 1;
	}
	RELEASE(record.pcs);
	file->ended = !in.bad;
	if (file->ended)
		file->text = cursor_bytes(&in, cursor_remaining(&in));
	file->is_ours |= journal_is_wrapped_in(file->text);
	file->records.bytes.size = end;
}

static enum gperftools_status read_header(struct bytes contents, struct gperftools_file *file)
{
	/*
	 * Only one word size can match. Read in 64-bit words, no 32-bit header starts with 0. Read
	 * in 32-bit words, a 64-bit header gives a size of 0.
	 */
	for (unsigned layout = 0; layout < 4; layout++) {
		struct cursor in = { contents, 0, layout & 1, false };
		uint8_t size = layout & 2 ? 8 : 4;
		uint64_t zero = cursor_unsigned(&in, size), words = cursor_unsigned(&in, size);
		uint64_t version = cursor_unsigned(&in, size);

		if (zero || words < HEADER_WORDS || words > MAX_HEADER_WORDS ||
		    version > MAX_VERSION)
			continue;
		if (version == JAVA_VERSION)
			return GPERFTOOLS_JAVA;

		uint64_t period = cursor_unsigned(&in, size);

		cursor_bytes(&in, (words - 2) * size);
		if (in.bad)
			return GPERFTOOLS_CUT;
		*file = (struct gperftools_file){ .word_size = size,
						  .period_us = period && period <= UINT32_MAX
								       ? period
								       : DEFAULT_PERIOD,
						  .records = in };
		return GPERFTOOLS_OK;
	}
	return contents.size < 16 && !*contents.data ? GPERFTOOLS_CUT : GPERFTOOLS_FOREIGN;
}

bool gperftools_matches(struct bytes contents)
{
	struct gperftools_file file;

	return read_header(contents, &file) != GPERFTOOLS_FOREIGN;
}

enum gperftools_status gperftools_open(struct bytes contents, const struct file_contents *mapped,
				       struct gperftools_file *file)
{
	const enum gperftools_status status = read_header(contents, file);

	if (status == GPERFTOOLS_OK)
		find_end(file, mapped);
	return status;
}

bool gperftools_has_crlf(struct bytes contents, const struct gperftools_file *file)
{
	const uint8_t *end = contents.data + contents.size;
	const uint8_t *at = memchr(contents.data, '\n', contents.size - file->text.size);
	size_t count = 0;

	/* The file starts with a zero, so a byte comes before each LF. */
	for (; at; at = memchr(at + 1, '\n', (size_t)(end - at - 1)), count++)
		if (at[-1] != '\r')
			return false;
	return count > 1;
}

/* With some unwinders, gperftools records the interrupted pc twice. Our agent does so only in a
 * recursion that was interrupted just after its call. */
static void drop_repeated_leaf(const struct gperftools_file *file, address_list *pcs)
{
	if (!file->is_ours && pcs->count > 1 && (pcs->at[0] ^ pcs->at[1]) <= 1)
		memmove(pcs->at + 1, pcs->at + 2, (--pcs->count - 1) * sizeof(*pcs->at));
}

static void collect_evidence(struct profile *profile, const struct space *space,
			     const struct gperftools_file *file)
{
	struct gperftools_record record = { 0 };
	struct map seen = { 0 };

	for (struct cursor in = file->records; gperftools_next(&in, file->word_size, &record);) {
		drop_repeated_leaf(file, &record.pcs);
		EACH (pc, record.pcs)
			space_note_evidence(space, profile, &seen, *pc, pc != record.pcs.at);
	}
	RELEASE(record.pcs);
	map_deinit(&seen);
}

/* Subtracts from the record the samples that were already read from the journal. */
static void subtract_known(struct gperftools_record *record, struct map *known)
{
	union map_value *slot = map_slot(known, *record->pcs.at, 0);
	uint64_t taken = MIN(record->count, slot->number);

	slot->number -= taken;
	record->count -= taken;
	record->pcs.count = 1;
	/* This marker stands for many pcs, so its samples cannot be matched with the journal's. */
	if (*record->pcs.at == PPROF_UNPLACED_PC)
		record->count = 0;
}

static void read_one(const struct reading *reading, const char *path, struct gperftools_file *file,
		     struct map *known)
{
	struct profile *profile = reading->profile;
	struct recording *recording = PUSH(profile->recordings);
	uint32_t thread = profile_thread(profile, 0, 0, "");
	struct gperftools_record record = { 0 };
	struct space space = space_of(profile, recording);

	*recording = (struct recording){ .path = pool_intern(&profile->pool, path),
					 .is_cut_copy = file->is_ours,
					 .word_size = file->word_size,
					 .big_endian = file->records.big_endian,
					 .period_us = file->period_us };
	recording->machine = maps_read(profile, file->text, reading->program, &space);
	if (!file->ended)
		notice_damage(reading->notices,
			      "%s: the file is cut short after byte %zu. Its intact records are "
			      "reported, "
			      "but with no names%s, as the list of libraries comes last",
			      path, file->records.bytes.size,
			      reading->fixed_program.path ? " outside the program" : "");
	else if (!space.list.count)
		notice(reading->notices,
		       "%s: the list of libraries at its end is missing, so %s can be named", path,
		       reading->fixed_program.path ? "only the program" : "nothing");
	maps_add_program(profile, reading->fixed_program, &space);
	collect_evidence(profile, &space, file);
	for (struct cursor in = file->records; gperftools_next(&in, file->word_size, &record);) {
		if (!record.pcs.count)
			*PUSH(record.pcs) = 0;
		if (known)
			subtract_known(&record, known);
		drop_repeated_leaf(file, &record.pcs);
		recording->periods += record.count;
		if (record.count)
			reading->take(reading->arg,
				      &(struct raw_sample){ .recording = recording,
							    .space = &space,
							    .thread = thread,
							    .periods = record.count,
							    .pcs = record.pcs.at,
							    .depth = record.pcs.count });
	}
	RELEASE(record.pcs);
	space_deinit(&space);
}

void gperftools_read(const struct reading *reading, const char *path, struct gperftools_file *file,
		     struct map *known)
{
	for (;;) {
		read_one(reading, path, file, known);

		const uint8_t *nul =
			file->text.size ? memchr(file->text.data, 0, file->text.size) : NULL;
		struct bytes rest = { nul,
				      nul ? (size_t)(file->text.data + file->text.size - nul) : 0 };

		if (known || !nul || gperftools_open(rest, reading->file, file) != GPERFTOOLS_OK)
			return;
		notice(reading->notices,
		       "%s: it holds more than one profile, as a parent and its forked child both "
		       "wrote it. gperftools does not sample such a child; crossprof's agent does",
		       path);
	}
}
