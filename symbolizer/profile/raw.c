#include "profile/raw.h"

#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "profile/gperftools.h"
#include "profile/heap_text.h"

struct raw {
	const struct reading *reading;
	struct profile *profile;
	struct map locations; /* From an address to its location. */
	size_t line;          /* That on which the profile starts, after the names. */
	/* These describe the address that is being read. */
	uint64_t address;
	const char *build;
	VECTOR(struct given_frame) frames;
	bool has_own_frames;
};

bool raw_has_magic(struct bytes contents)
{
	return bytes_start_with(without_byte_order_mark(contents), RAW_MAGIC);
}

static void end_address(struct raw *raw)
{
	struct location location = { .mapping = NO_MAPPING,
				     .pc = raw->address,
				     .vaddr = raw->address,
				     .build = raw->build && *raw->build ? raw->build : NULL };

	if (raw->frames.count)
		map_slot(&raw->locations, raw->address, 0)->number = profile_given_location(
			raw->profile, location, raw->frames.at, raw->frames.count);
	raw->frames.count = 0;
	raw->has_own_frames = false;
	raw->build = NULL;
}

/* 0xADDRESS OUTER--INLINED--... */
static void read_names(struct raw *raw, char *line)
{
	end_address(raw);
	raw->address = strtoull(line, &line, 16);
	line += strspn(line, " \t");
	for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]);)
		*--end = '\0';
	/* Split from the end, so that operator-- keeps its own dashes. */
	for (char *end = line + strlen(line), *at = end;
	     at >= line && raw->frames.count < MAX_INLINED; at--) {
		bool parts = at - line > 2 && at < end && starts_with(at - 2, "--") && *at != '(';

		if (!parts && at != line)
			continue;

		const char *name = pool_intern_bytes(&raw->profile->pool, at, (size_t)(end - at));

		if (*name && strcmp(name, "??") != 0)
			*PUSH(raw->frames) = (struct given_frame){ .name = name,
								   .system_name = name,
								   .inlined = parts,
								   .is_signature = true };
		if (!parts)
			break;
		end = at - 2;
		at--;
	}
}

/* Takes the text up to the next tab, and decodes its \xNN escapes. */
static const char *take_text(struct raw *raw, char **line)
{
	char *text = *line ? strsep(line, "\t") : NULL, *out = text;

	for (const char *at = text; at && *at; out++) {
		uint8_t byte;
		bool escaped = starts_with(at, "\\x") && at[2] &&
			       hex_parse((char[]){ at[2], at[3], 0 }, &byte, 1) && byte;

		*out = (char)(escaped ? (char)byte : *at);
		at += escaped ? 4 : 1;
	}
	return pool_intern_bytes(&raw->profile->pool, text, text ? (size_t)(out - text) : 0);
}

/* Reads one of our frame lines. These replace the names on the address's own line. */
static void read_frame(struct raw *raw, char *line)
{
	struct given_frame frame = { .inlined = strcmp(take_text(raw, &line), "inlined") == 0 };

	frame.name = frame.system_name = take_text(raw, &line);
	frame.file = take_text(raw, &line);
	frame.file = *frame.file ? frame.file : NULL;
	frame.line = (unsigned)strtoul(take_text(raw, &line), NULL, 10);
	frame.function_line = (unsigned)strtoul(take_text(raw, &line), NULL, 10);
	raw->build = take_text(raw, &line);
	if (line && *line)
		frame.system_name = take_text(raw, &line);
	if (!raw->has_own_frames)
		raw->frames.count = 0;
	raw->has_own_frames = true;
	if (*frame.name && raw->frames.count < MAX_INLINED)
		*PUSH(raw->frames) = frame;
}

static bool ends_names(const char *line)
{
	return starts_with(line, "---") && !line[3 + strspn(line + 3, " \t")];
}

/* Returns what follows the names. */
static struct bytes read_symbols(struct raw *raw, struct bytes contents)
{
	struct line_reader lines = { .rest = contents };

	for (char *line; (line = line_next(&lines)) && !ends_names(line);) {
		if (starts_with(line, "0x"))
			read_names(raw, line);
		else if (starts_with(line, RAW_TAG))
			read_frame(raw, line + strlen(RAW_TAG));
	}
	end_address(raw);

	struct bytes rest = lines.rest;
	const char *line = line_next(&lines);

	RELEASE(raw->frames);
	raw->line = raw->reading->skipped_lines + lines.number;
	if (line && starts_with(line, "--- ")) {
		rest = lines.rest;
		raw->line++;
	}
	RELEASE(lines.buffer);
	return rest;
}

static void take(struct raw *raw, struct raw_sample sample, address_list pcs)
{
	VECTOR(uint32_t) locations = { 0 };

	EACH (pc, pcs) {
		const union map_value *known = map_find(&raw->locations, *pc, 0);

		if (locations.count == JOURNAL_MAX_WORDS) {
			*PUSH(locations) = profile_marker(raw->profile, PC_INCOMPLETE);
			break;
		}
		/* In a profile that pprof fetched, return addresses have not had 1 subtracted. */
		if (!known && pc != pcs.at)
			known = map_find(&raw->locations, *pc - 1, 0);
		*PUSH(locations) =
			known ? (uint32_t)known->number : profile_marker(raw->profile, *pc);
	}
	sample.recording = &raw->profile->recordings.at[raw->profile->recordings.count - 1];
	sample.locations = locations.at;
	sample.depth = locations.count;
	raw->reading->take(raw->reading->arg, &sample);
	RELEASE(locations);
}

static bool begin(struct raw *raw, const struct profile_kind *kind, const char *path,
		  uint64_t period_us, struct error *err)
{
	if (!profile_accept(raw->profile, kind, path, err))
		return false;
	*PUSH(raw->profile->recordings) =
		(struct recording){ .path = pool_intern(&raw->profile->pool, path),
				    .has_names = raw->reading->format->has_names,
				    .period_us = period_us };
	return true;
}

static bool read_cpu(struct raw *raw, const char *path, struct bytes rest, struct error *err)
{
	struct gperftools_record record = { 0 };
	struct gperftools_file file;

	if (!rest.size || gperftools_open(rest, NULL, &file) != GPERFTOOLS_OK)
		return fail(err, "%s: no profile follows its names; it is cut short or damaged",
			    path);
	if (!begin(raw, &kind_cpu, path, file.period_us, err))
		return false;
	if (!file.ended)
		notice_damage(raw->reading->notices,
			      "%s: the file is cut short. Its intact records are reported", path);
	while (gperftools_next(&file.records, file.word_size, &record))
		take(raw,
		     (struct raw_sample){ .periods = record.count,
					  .thread = profile_thread(raw->profile, 0, 0, "") },
		     record.pcs);
	RELEASE(record.pcs);
	return true;
}

static void take_row(void *arg, const struct heap_row *row)
{
	struct raw *raw = arg;
	struct raw_sample sample = { .thread = profile_thread(raw->profile, 0, row->thread,
							      row->thread_name) };

	memcpy(sample.values, row->values, sizeof(sample.values));
	take(raw, sample, row->pcs);
}

static bool read_heap(struct raw *raw, const char *path, struct bytes rest, struct error *err)
{
	struct heap_sink sink = { .take = take_row, .arg = raw };
	struct heap_text text;

	if (!heap_text_open(rest, raw->reading->file, &text))
		return fail(err, "%s: the heap profile in it has a damaged first line", path);
	if (!begin(raw, &kind_heap, path, 0, err))
		return false;
	heap_text_rows(&text, &sink);
	heap_text_remark(&text, &sink, path, raw->line, raw->reading->notices);
	return true;
}

bool raw_read(const struct reading *reading, const char *path, struct bytes contents,
	      struct error *err)
{
	struct raw raw = { .reading = reading, .profile = reading->profile };
	struct bytes rest = read_symbols(&raw, contents);
	bool read = heap_has_magic(rest) ? read_heap(&raw, path, rest, err)
					 : read_cpu(&raw, path, rest, err);

	map_deinit(&raw.locations);
	return read;
}
