#include "profile/heap.h"

#include <inttypes.h>
#include <string.h>

#include "base/lines.h"
#include "profile/heap_name.h"
#include "profile/journal.h"
#include "profile/maps.h"

#define MAX_DUMPS_IN_FILE 1000

struct dump {
	const struct reading *reading;
	const char *path;
	struct heap_name name;
	struct heap_text text;
	size_t line;    /* That of its header. */
	size_t padding; /* The blanks that were added to its header, and likely to every line. */
	struct recording *recording;
	struct space space;
	struct map seen;
};

/* The program's load address tells apart the runs that share a name. */
static void identify_run(struct dump *dump)
{
	struct profile *profile = dump->reading->profile;
	uint64_t start = 0;

	EACH (placed, dump->space.list)
		if (profile->mappings.at[placed->mapping].is_program)
			start = placed->start;
	dump->recording->heap.number = dump->name.number;
	dump->recording->heap.run = pool_format(&profile->pool, "%.*s %" PRIx64,
						(int)dump->name.run_length, dump->path, start);
}

static void note_evidence(void *arg, const struct heap_row *row)
{
	struct dump *dump = arg;

	EACH (pc, row->pcs) {
		if (*pc > UINT32_MAX)
			dump->recording->word_size = 8;
		space_note_evidence(&dump->space, dump->reading->profile, &dump->seen, *pc, true);
	}
}

static void take_row(void *arg, const struct heap_row *row)
{
	const struct dump *dump = arg;
	struct raw_sample sample = { .recording = dump->recording,
				     .space = &dump->space,
				     .thread =
					     profile_thread(dump->reading->profile, dump->name.pid,
							    row->thread, row->thread_name),
				     .pcs = row->pcs.at,
				     .depth = row->pcs.count };

	memcpy(sample.values, row->values, sizeof(sample.values));
	dump->reading->take(dump->reading->arg, &sample);
}

/* Even if our dump is cut short before its journal, the build ids among its maps identify it. */
static bool is_ours(const struct dump *dump)
{
	const struct bytes maps = dump->text.maps;

	return journal_is_wrapped_in(maps) || maps_are_ours(maps);
}

/* Our dumps hold each row twice. Only the journal, which comes last, has the whole stacks. */
static bool read_journal(const struct dump *dump)
{
	struct journal_summary summary = { 0 };
	byte_buffer unpadded = { 0 };

	/* The journal's lines may end in blanks of their own, so not all can be dropped. */
	if (dump->padding)
		text_unpad(dump->text.maps, dump->padding, &unpadded);

	const struct journal_source source = journal_source_in_lines(
		dump->padding ? (struct bytes){ unpadded.at, unpadded.count } : dump->text.maps,
		dump->reading->file);
	struct error err = { "" };
	bool read = journal_is_whole(source) &&
		    journal_read(dump->reading, dump->path, source, &kind_heap, &summary, &err);

	if (summary.is_refused)
		notice(dump->reading->notices, "%s. Only its rows for pprof are reported",
		       err.text);
	else if (!read && is_ours(dump))
		notice_damage(
			dump->reading->notices,
			"%s: the file is cut short or damaged, so only its rows for pprof are "
			"reported. Copy it again as a binary file, not through a terminal or an "
			"editor",
			dump->path);
	RELEASE(unpadded);
	return read;
}

/* 0 if it is not known: without any library, a 64-bit program's addresses may all be small. */
static uint8_t word_size_of(const struct space *space)
{
	const size_t count = space->list.count;

	if (count && space->list.at[count - 1].start > UINT32_MAX)
		return 8;
	return count > 1 ? 4 : 0;
}

static void read_rows(struct dump *dump)
{
	const struct reading *reading = dump->reading;
	struct profile *profile = reading->profile;
	struct recording *recording = dump->recording = PUSH(profile->recordings);
	struct heap_sink sink = { .take = take_row, .arg = dump };

	*recording = (struct recording){ .path = pool_intern(&profile->pool, dump->path),
					 .is_cut_copy = is_ours(dump),
					 .heap.sample_interval = dump->text.sampling.interval };
	dump->space = space_of(profile, recording);
	recording->machine = maps_read(profile, dump->text.maps, reading->program, &dump->space);
	recording->word_size = word_size_of(&dump->space);
	if (!dump->space.list.count)
		notice(reading->notices,
		       "%s: the list of libraries at its end is missing, so %s can be named. Its "
		       "intact rows are reported",
		       dump->path, reading->fixed_program.path ? "only the program" : "nothing");
	maps_add_program(profile, reading->fixed_program, &dump->space);
	identify_run(dump);
	heap_text_rows(&dump->text, &(struct heap_sink){ .take = note_evidence, .arg = dump });
	heap_text_rows(&dump->text, &sink);
	heap_text_remark(&dump->text, &sink, dump->path, dump->line, reading->notices);
	map_deinit(&dump->seen);
	space_deinit(&dump->space);
}

bool heap_read(const struct reading *reading, const char *path, struct bytes contents,
	       struct error *err)
{
	struct dump dump = { .reading = reading,
			     .path = path,
			     .name = heap_name_parse(path),
			     .line = reading->skipped_lines + 1,
			     .padding = text_padding(contents) };

	if (!heap_text_open(contents, reading->file, &dump.text))
		return fail(err, "%s: the heap dump is cut short or damaged inside its first line",
			    path);
	for (size_t count = 1;; count++) {
		if (!read_journal(&dump))
			read_rows(&dump);
		dump.line += dump.text.lines;
		dump.name.number++;
		if (!heap_text_open(dump.text.next, reading->file, &dump.text))
			return true;
		if (count == MAX_DUMPS_IN_FILE) {
			notice(reading->notices,
			       "%s: it holds more than %d dumps, which is the limit, so those from "
			       "line %zu on are left out",
			       path, MAX_DUMPS_IN_FILE, dump.line);
			return true;
		}
	}
}
