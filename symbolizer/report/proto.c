/*
 * --proto: gzipped profile.proto. The samples come after all that they refer to, so that a
 * truncated file can still be read.
 */
#include "profile/proto.h"

#include <string.h>

#include "base/compression.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "report/formats.h"

struct writer {
	const struct view *view;
	const struct profile *profile;
	byte_buffer head, strings, mappings, functions, locations, samples;
	struct map first_mappings; /* From what a mapping holds to the first like it. */
	struct map string_ids, mapping_ids, function_ids, location_ids;
	struct pool pool;
};

/* profile.proto's strings must be UTF-8, and its readers print them unescaped. */
static uint64_t string_id(struct writer *writer, const char *text)
{
	text = text ? text : "";

	uint64_t known =
		map_get(&writer->string_ids, (uintptr_t)pool_intern(&writer->pool, text), 0).number;

	if (known)
		return known - 1;

	const char *visible = text_visible(&writer->pool, text, "");

	protobuf_put_bytes(&writer->strings, PROTO_STRING,
			   (struct bytes){ (const uint8_t *)visible, strlen(visible) });
	known = writer->string_ids.count;
	map_slot(&writer->string_ids, (uintptr_t)pool_intern(&writer->pool, text), 0)->number =
		known + 1;
	return known;
}

static void put_string(struct writer *writer, byte_buffer *message, unsigned id, const char *text)
{
	protobuf_put_number(message, id, string_id(writer, text));
}

static void put_and_free(byte_buffer *out, unsigned id, byte_buffer *message)
{
	protobuf_put_message(out, id, message);
	RELEASE(*message);
}

/* Returns the key's id. If the key is new, it also starts `message` with that id. */
static uint64_t identify(struct map *ids, uint64_t a, uint64_t b, byte_buffer *message)
{
	union map_value *slot = map_slot(ids, a, b);

	if (!slot->number) {
		slot->number = ids->count;
		protobuf_put_number(message, PROTO_ID, slot->number);
	}
	return slot->number;
}

/* In a recording from outside, thousands of processes can map one file. All their addresses are
 * written as those of its first mapping, as pprof does when it merges profiles. */
static uint32_t first_mapping_like(struct writer *writer, uint32_t index)
{
	const struct mapping *mapping = &writer->profile->mappings.at[index];

	if (!writer->profile->recordings.at[mapping->recording].capture)
		return index;

	const uint64_t key[] = { (uintptr_t)mapping->path, mapping->module, mapping->offset,
				 mapping->end - mapping->start,
				 mapping->is_region && !mapping->image.size ? mapping->start : 0 };
	bool is_new;
	union map_value *slot = map_insert(
		&writer->first_mappings,
		(uintptr_t)pool_intern_bytes(&writer->pool, key, sizeof(key)), 0, &is_new);

	if (is_new)
		slot->number = index;
	return (uint32_t)slot->number;
}

static uint64_t mapping_id(struct writer *writer, uint32_t index)
{
	const struct mapping *mapping = &writer->profile->mappings.at[index];
	byte_buffer message = { 0 };
	uint64_t id = identify(&writer->mapping_ids, index, 0, &message);

	if (!message.count)
		return id;
	protobuf_put_number(&message, PROTO_MAPPING_START, mapping->start);
	protobuf_put_number(&message, PROTO_MAPPING_END, mapping->end);
	protobuf_put_number(&message, PROTO_MAPPING_OFFSET, mapping->offset);
	put_string(writer, &message, PROTO_MAPPING_PATH, mapping->path);
	put_string(writer, &message, PROTO_MAPPING_BUILD_ID,
		   mapping->build_id.size || !mapping->module
			   ? hex_of(&writer->pool, mapping->build_id)
			   : writer->profile->modules.at[mapping->module - 1].build_id);
	/* These flags keep a reader from symbolizing it again with whatever file it finds. */
	for (unsigned field = PROTO_MAPPING_HAS_FUNCTIONS; field < PROTO_MAPPING_FIELDS; field++)
		protobuf_put_number(&message, field, 1);
	put_and_free(&writer->mappings, PROTO_MAPPING, &message);
	return id;
}

/* In profile.proto a function has one file, so code from an included file gets another function. */
static uint64_t function_id(struct writer *writer, const struct frame *frame)
{
	const struct function *function = &writer->profile->functions.at[frame->function];
	byte_buffer message = { 0 };
	uint64_t id = identify(&writer->function_ids, (uintptr_t)function->name,
			       (uintptr_t)frame->file, &message);

	if (!message.count)
		return id;
	put_string(writer, &message, PROTO_FUNCTION_NAME, function_full_name(function));
	put_string(writer, &message, PROTO_FUNCTION_SYSTEM_NAME, function->system_name);
	put_string(writer, &message, PROTO_FUNCTION_FILE, frame->file);
	protobuf_put_number(&message, PROTO_FUNCTION_LINE,
			    function->file == frame->file ? function->line : 0);
	put_and_free(&writer->functions, PROTO_FUNCTION, &message);
	return id;
}

static uint64_t location_id(struct writer *writer, const struct location *location)
{
	const struct profile *profile = writer->profile;
	uint64_t pc = location->pc, key = (uintptr_t)location;
	uint32_t mapping = location->mapping;
	byte_buffer message = { 0 }, line = { 0 };

	if (mapping != NO_MAPPING && profile->captures.count) {
		const struct frame *outer =
			&profile->frames.at[location->first_frame + location->frame_count - 1];

		mapping = first_mapping_like(writer, mapping);
		pc += profile->mappings.at[mapping].start -
		      profile->mappings.at[location->mapping].start;
		/* Its lowest bit sets it apart from the address of any location. */
		key = (uint64_t)mapping << 35 ^ (uint64_t)outer->function << 3 ^
		      (uint64_t)location->is_restored << 2 ^ (uint64_t)location->is_return << 1 ^ 1;
	}

	uint64_t id = identify(&writer->location_ids, key, pc, &message);

	if (!message.count)
		return id;
	if (mapping != NO_MAPPING)
		protobuf_put_number(&message, PROTO_LOCATION_MAPPING, mapping_id(writer, mapping));
	if (location->pc < PC_FIRST_MARKER)
		protobuf_put_number(&message, PROTO_LOCATION_ADDRESS, pc - location->is_return);
	for (uint32_t i = location->first_frame; i < location->first_frame + location->frame_count;
	     i++) {
		if (writer->view->hidden[i])
			continue;
		protobuf_put_number(&line, PROTO_LINE_FUNCTION,
				    function_id(writer, &writer->profile->frames.at[i]));
		protobuf_put_number(&line, PROTO_LINE_NUMBER, writer->profile->frames.at[i].line);
		put_and_free(&message, PROTO_LOCATION_LINE, &line);
	}
	put_and_free(&writer->locations, PROTO_LOCATION, &message);
	return id;
}

static void put_label(struct writer *writer, byte_buffer *sample, const char *key, const char *text,
		      uint64_t number)
{
	byte_buffer label = { 0 };

	if (!*text && !number)
		return;
	put_string(writer, &label, PROTO_LABEL_KEY, key);
	put_string(writer, &label, PROTO_LABEL_TEXT, text);
	protobuf_put_number(&label, PROTO_LABEL_NUMBER, number);
	put_and_free(sample, PROTO_SAMPLE_LABEL, &label);
}

static void put_wait_labels(struct writer *writer, byte_buffer *sample, uint32_t index)
{
	const struct wait_sums *sums = &writer->profile->waits;
	const struct wait_tally *tally = &sums->tallies.at[index];
	const char *call = sums->sites.at[tally->site].call;

	put_label(writer, sample, LABEL_WAIT_KIND, wait_kind_name(wait_tally_kind(sums, tally)), 0);
	put_label(writer, sample, LABEL_WAIT_CALL, call ? call : "", 0);
}

static void put_sample(struct writer *writer, const struct entry *entry)
{
	const struct label_set labels = profile_label_set(writer->profile, entry->sample->labels);
	const struct view *view = writer->view;
	const struct thread *thread = &writer->profile->threads.at[entry->sample->thread];
	const struct process_facts *process =
		&writer->profile->processes.at[entry->sample->process];
	byte_buffer message = { 0 }, list = { 0 };

	for (uint32_t step = entry->step; step != NO_STEP; step = view->steps.at[step].caller)
		if (view_ends_location(view, step))
			protobuf_put_varint(&list, location_id(writer, view_location(view, step)));
	protobuf_put_message(&message, PROTO_SAMPLE_LOCATIONS, &list);
	for (size_t i = 0; i < writer->profile->kind.type_count; i++)
		protobuf_put_varint(&list,
				    (uint64_t)view_value(view, entry, i) *
					    (writer->profile->kind.is_time && i == TIME_MICROSECONDS
						     ? 1000
						     : 1));
	put_and_free(&message, PROTO_SAMPLE_VALUES, &list);
	put_label(writer, &message, "thread", thread->name, 0);
	put_label(writer, &message, "tid", "", thread->tid);
	put_label(writer, &message, "pid", "", thread->pid);
	if (process->is_named)
		put_label(writer, &message, "process", process->name, 0);
	for (size_t i = 0; i < labels.count; i++)
		put_label(writer, &message, labels.at[i].key,
			  labels.at[i].text ? labels.at[i].text : "", labels.at[i].number);
	if (entry->sample->tally)
		put_wait_labels(writer, &message, entry->sample->tally - 1);
	put_and_free(&writer->samples, PROTO_SAMPLE, &message);
}

static void put_type(struct writer *writer, unsigned id, struct value_type type)
{
	byte_buffer message = { 0 };

	put_string(writer, &message, PROTO_TYPE_NAME, type.name);
	put_string(writer, &message, PROTO_TYPE_UNIT, type.unit);
	put_and_free(&writer->head, id, &message);
}

static void put_head(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const bool is_time = profile->kind.is_time;
	struct value_type period = profile->kind.period_type;
	uint64_t elapsed_us = 0;

	if (is_time && profile->recordings.at->wall_clock)
		period.name = "wall";
	for (size_t i = 0; i < profile->kind.type_count; i++)
		put_type(writer, PROTO_SAMPLE_TYPE,
			 is_time && i == TIME_MICROSECONDS ? period : profile->kind.types[i]);
	put_type(writer, PROTO_PERIOD_TYPE, period);
	protobuf_put_number(&writer->head, PROTO_PERIOD, is_time ? 1000 * profile->period_us : 1);
	/* Unless it is told otherwise, pprof shows the last value. */
	if (!is_time || view_is_of_waits(writer->view))
		put_string(writer, &writer->head, PROTO_DEFAULT_TYPE,
			   profile->kind.types[writer->view->type].name);
	else if (profile->kind.has_waits)
		put_string(writer, &writer->head, PROTO_DEFAULT_TYPE, period.name);
	EACH (recording, profile->recordings)
		elapsed_us +=
			recording->is_base || recording->is_superseded ? 0 : recording->elapsed_us;
	EACH (capture, profile->captures)
		elapsed_us += capture->is_base ? 0 : capture->to_us - capture->from_us;
	protobuf_put_number(&writer->head, PROTO_DURATION, 1000 * elapsed_us);
	/* Readers take the first mapping for the program. */
	EACH (mapping, profile->mappings)
		if (mapping->is_program && !writer->mapping_ids.count)
			mapping_id(writer,
				   first_mapping_like(writer,
						      (uint32_t)(mapping - profile->mappings.at)));
}

bool proto_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	struct writer writer = { .view = &report->view, .profile = report->profile };
	byte_buffer *parts[] = { &writer.head,      &writer.strings,   &writer.mappings,
				 &writer.functions, &writer.locations, &writer.samples };
	byte_buffer all = { 0 };

	string_id(&writer, "");
	put_head(&writer);
	EACH (entry, report->view.entries)
		if (!report->profile->recordings.at[entry->sample->recording].is_superseded)
			put_sample(&writer, entry);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		buffer_append(&all, (struct bytes){ parts[i]->at, parts[i]->count });
		RELEASE(*parts[i]);
	}
	compress_gzip(out, (struct bytes){ all.at, all.count });
	RELEASE(all);
	map_deinit(&writer.first_mappings);
	map_deinit(&writer.string_ids);
	map_deinit(&writer.mapping_ids);
	map_deinit(&writer.function_ids);
	map_deinit(&writer.location_ids);
	pool_deinit(&writer.pool);
	return true;
}
