#include "perf/header.h"

#include <string.h>

#include "base/lines.h"
#include "perf/perf.h"

#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"
#define PIPE_HEADER 16
#define FILE_HEADER 104
#define SECTION_SIZE 16
#define FEATURE_BITS 256
#define UPDATE_OF_NAME 2
#define LONGEST_NAME 256

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_RELEASE = 4,
	FEATURE_MACHINE = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
};

bool perf_has_magic(struct bytes contents)
{
	return bytes_start_with(contents, PERF_MAGIC) ||
	       bytes_start_with(contents, SWAPPED_MAGIC) || bytes_start_with(contents, FIRST_MAGIC);
}

/* Null if it is empty. */
static const char *text_of(struct perf_header *header, struct bytes padded)
{
	const size_t length =
		padded.size ? strnlen((const char *)padded.data, MIN(padded.size, LONGEST_NAME))
			    : 0;

	return length ? pool_intern_bytes(&header->pool, padded.data, length) : NULL;
}

static const char *read_text(struct perf_header *header, struct cursor *in)
{
	return text_of(header, cursor_bytes(in, cursor_unsigned(in, 4)));
}

static void read_build_ids(struct perf_header *header, struct cursor *in)
{
	while (cursor_remaining(in) && !in->bad) {
		struct perf_record entry = { .type = (uint32_t)cursor_unsigned(in, 4) };

		entry.misc = (uint16_t)cursor_unsigned(in, 2);
		entry.body = cursor_bytes(in, cursor_unsigned(in, 2) - PERF_RECORD_HEADER);
		in->bad |= !perf_build_ids_add(&header->build_ids, &entry);
	}
}

static void read_event_names(struct perf_header *header, struct cursor *in)
{
	const uint64_t count = cursor_unsigned(in, 4), attribute_size = cursor_unsigned(in, 4);

	for (size_t i = 0; i < count && !in->bad; i++) {
		cursor_bytes(in, attribute_size);

		const uint64_t id_count = cursor_unsigned(in, 4);
		const char *name = read_text(header, in);
		struct cursor ids = { .bytes = cursor_bytes(in, 8 * id_count) };
		struct perf_event *event =
			id_count ? perf_event_with_id(&header->events, cursor_unsigned(&ids, 8))
			: i < header->events.list.count ? &header->events.list.at[i]
							: NULL;

		if (event && name)
			event->name = name;
	}
}

static bool read_feature(struct perf_header *header, uint64_t feature, struct cursor *in)
{
	if (feature == FEATURE_BUILD_IDS)
		read_build_ids(header, in);
	else if (feature == FEATURE_RELEASE)
		header->release = read_text(header, in);
	else if (feature == FEATURE_MACHINE)
		header->machine = read_text(header, in);
	else if (feature == FEATURE_EVENT_NAMES)
		read_event_names(header, in);
	return !in->bad;
}

/* Reads an offset and a size. The result is `bad` unless all of that section is in the file. */
static struct cursor read_section(struct cursor *in)
{
	const uint64_t offset = cursor_unsigned(in, 8), size = cursor_unsigned(in, 8);
	struct cursor file = { .bytes = in->bytes };

	cursor_bytes(&file, offset);

	const struct bytes part = cursor_bytes(&file, MIN(size, cursor_remaining(&file)));

	return (struct cursor){ .bytes = part, .bad = in->bad || part.size < size };
}

static void read_features(struct perf_header *header, const uint8_t *bits, struct bytes contents)
{
	struct cursor table = { .bytes = contents, .offset = header->records.bytes.size };

	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(bits[feature / 8] >> feature % 8 & 1))
			continue;

		struct cursor section = read_section(&table);

		header->has_lost_parts |= section.bad;
		section.bad = false;
		header->has_lost_parts |= !read_feature(header, feature, &section);
	}
}

static bool read_events(struct perf_header *header, struct bytes contents, struct cursor table,
			uint64_t entry_size)
{
	if (table.bad || entry_size <= SECTION_SIZE || !table.bytes.size)
		return false;
	while (cursor_remaining(&table)) {
		const struct bytes attribute = cursor_bytes(&table, entry_size - SECTION_SIZE);
		const struct bytes place = cursor_bytes(&table, SECTION_SIZE);

		if (table.bad)
			return false;

		const struct cursor ids = read_section(&(struct cursor){
			.bytes = contents, .offset = (size_t)(place.data - contents.data) });

		if (ids.bad || !perf_events_add(&header->events, attribute, ids.bytes))
			return false;
	}
	return true;
}

static bool read_file_header(struct perf_header *header, struct cursor *in, struct error *err)
{
	const struct bytes contents = in->bytes;
	const uint64_t entry_size = cursor_unsigned(in, 8);
	const struct cursor attributes = read_section(in);
	const uint64_t start = cursor_unsigned(in, 8), size = cursor_unsigned(in, 8);

	cursor_bytes(in, SECTION_SIZE);

	const struct bytes bits = cursor_bytes(in, FEATURE_BITS / 8);

	if (in->bad || start > contents.size)
		return fail(err, "the file is cut short inside its header, after %zu bytes",
			    contents.size);
	if (start < FILE_HEADER || !read_events(header, contents, attributes, entry_size))
		return fail(err, "its list of events is damaged, or has more than %d",
			    PERF_MAX_EVENTS);
	header->is_of_directory = bits.data[FEATURE_DIRECTORY / 8] >> FEATURE_DIRECTORY % 8 & 1;
	header->is_unfinished = !size;
	header->is_cut = size > contents.size - start;
	header->records = (struct cursor){ .bytes = contents, .offset = (size_t)start };
	/* An unfinished header has the features' bits already, but they lead nowhere. */
	if (!header->is_unfinished && !header->is_cut) {
		header->records.bytes.size = (size_t)(start + size);
		read_features(header, bits.data, contents);
	}
	return true;
}

bool perf_header_read(struct perf_header *header, struct bytes contents, struct error *err)
{
	struct cursor in = { .bytes = contents, .offset = strlen(PERF_MAGIC) };

	*header = (struct perf_header){ .events.pool = &header->pool,
					.build_ids.pool = &header->pool };
	if (bytes_start_with(contents, SWAPPED_MAGIC))
		return fail(err, "this is a perf.data from a big-endian machine, which crossprof "
				 "does not read");
	if (!bytes_start_with(contents, PERF_MAGIC))
		return fail(err, "this is a perf.data in the format of Linux 3.3 and older, which "
				 "crossprof does not read");

	const uint64_t size = cursor_unsigned(&in, 8);

	header->is_pipe = size == PIPE_HEADER;
	header->records = in;
	if (!in.bad && !header->is_pipe && size < FILE_HEADER)
		return fail(err, "its header is damaged");
	return header->is_pipe || read_file_header(header, &in, err);
}

void perf_header_deinit(struct perf_header *header)
{
	perf_events_deinit(&header->events);
	perf_build_ids_deinit(&header->build_ids);
	pool_deinit(&header->pool);
}

/* The attribute gives its own size, and ids fill the rest of the record. */
static bool take_attribute(struct perf_header *header, struct cursor *in)
{
	struct cursor start = *in;
	const struct bytes attribute = cursor_bytes(in, cursor_unsigned(&start, 8) >> 32);

	return perf_events_add(&header->events, attribute, cursor_bytes(in, cursor_remaining(in)));
}

static bool take_update(struct perf_header *header, struct cursor *in)
{
	const uint64_t what = cursor_unsigned(in, 8);
	struct perf_event *event = perf_event_with_id(&header->events, cursor_unsigned(in, 8));
	const char *name = what == UPDATE_OF_NAME
				   ? text_of(header, cursor_bytes(in, cursor_remaining(in)))
				   : NULL;

	if (event && name)
		event->name = name;
	return !in->bad;
}

bool perf_header_take(struct perf_header *header, const struct perf_record *record)
{
	struct cursor in = { .bytes = record->body };

	switch (record->type) {
	case PERF_ATTRIBUTE:
		return take_attribute(header, &in);
	case PERF_BUILD_ID:
		return perf_build_ids_add(&header->build_ids, record);
	case PERF_EVENT_UPDATE:
		return take_update(header, &in);
	case PERF_FEATURE:
		return read_feature(header, cursor_unsigned(&in, 8), &in);
	default:
		return true;
	}
}
