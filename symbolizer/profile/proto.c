#include "profile/proto.h"

#include <string.h>

#include "base/protobuf.h"
#include "base/text.h"
#include "profile/wait_ledger.h"

#define DEFAULT_PERIOD_US 10000

typedef VECTOR(struct bytes) message_list;

struct proto {
	const struct reading *reading;
	struct profile *profile;
	struct space space;
	message_list messages[PROTO_FIELDS];
	uint64_t numbers[PROTO_FIELDS];
	/* Maps a field's number and an id to an index in the profile, or in `functions`. */
	struct map ids;
	VECTOR(struct given_frame) functions;
	size_t columns[MAX_VALUES]; /* The column of each of our values, from 1. 0 if it has none.
				     */
	int64_t nanoseconds;        /* Nanoseconds per unit of a CPU sample's value. */
	size_t unknown_locations;
};

bool proto_is_profile(struct bytes contents)
{
	bool has_type = false, has_strings = false;
	struct field field;

	for (struct cursor in = { .bytes = contents }; protobuf_next(&in, &field);) {
		if (field.id <= PROTO_STRING && !field.has_bytes)
			return false;
		if (field.id == PROTO_STRING && !has_strings && field.bytes.size)
			return false;
		has_type |= field.id == PROTO_SAMPLE_TYPE;
		has_strings |= field.id == PROTO_STRING;
	}
	return has_type && has_strings;
}

static const char *string_at(const struct proto *proto, uint64_t index)
{
	const message_list *strings = &proto->messages[PROTO_STRING];
	struct bytes text = index < strings->count ? strings->at[index] : (struct bytes){ 0 };

	return pool_intern_bytes(&proto->profile->pool, text.data, text.size);
}

static struct value_type type_in(const struct proto *proto, struct bytes message)
{
	uint64_t fields[PROTO_TYPE_FIELDS];

	protobuf_get_numbers(message, fields, COUNT_OF(fields));
	return (struct value_type){ string_at(proto, fields[PROTO_TYPE_NAME]),
				    string_at(proto, fields[PROTO_TYPE_UNIT]) };
}

static size_t column_called(const struct proto *proto, const char *name)
{
	const message_list *types = &proto->messages[PROTO_SAMPLE_TYPE];

	EACH (type, *types)
		if (strcmp(type_in(proto, *type).name, name) == 0)
			return (size_t)(type - types->at) + 1;
	return 0;
}

/* 0 if it is no unit of time. */
static int64_t nanoseconds_in(const char *unit)
{
	static const char *const units[] = { "nanosecond", "microsecond", "millisecond", "second" };
	int64_t size = 1;

	for (size_t i = 0; i < COUNT_OF(units); i++, size *= 1000)
		if (starts_with(unit, units[i]))
			return size;
	return 0;
}

static bool is_cpu(struct proto *proto, struct recording *recording)
{
	const message_list *period_types = &proto->messages[PROTO_PERIOD_TYPE];
	size_t cpu = column_called(proto, "cpu"), column = cpu ? cpu : column_called(proto, "wall");
	uint64_t period = 0;

	if (!column || !proto->messages[PROTO_SAMPLE_TYPE].at)
		return false;
	proto->columns[TIME_MICROSECONDS] = column;
	proto->nanoseconds = nanoseconds_in(
		type_in(proto, proto->messages[PROTO_SAMPLE_TYPE].at[column - 1]).unit);
	if (period_types->count)
		period = proto->numbers[PROTO_PERIOD] *
			 (uint64_t)nanoseconds_in(type_in(proto, *period_types->at).unit) / 1000;
	recording->period_us = period && period <= UINT32_MAX ? period : DEFAULT_PERIOD_US;
	recording->wall_clock = !cpu;
	return proto->nanoseconds;
}

/* Whether a CPU profile is one of ours that has waits too. */
static bool has_waits(struct proto *proto)
{
	const size_t count = column_called(proto, kind_waits.types[WAITS_COUNT].name);
	const size_t time = column_called(proto, kind_waits.types[WAITS_MICROSECONDS].name);

	if (!count || !time ||
	    strcmp(type_in(proto, proto->messages[PROTO_SAMPLE_TYPE].at[time - 1]).unit,
		   kind_waits.types[WAITS_MICROSECONDS].unit) != 0)
		return false;
	proto->columns[WAITS_COUNT] = count;
	proto->columns[WAITS_MICROSECONDS] = time;
	return true;
}

static bool is_heap(struct proto *proto, const struct profile_kind *kind)
{
	bool found = false;

	for (size_t i = 0; i < MAX_VALUES; i++) {
		proto->columns[i] = column_called(proto, kind->types[i].name);
		found |= proto->columns[i] != 0;
	}
	return found;
}

/* If there are more than MAX_VALUES columns, the last ones are kept. */
static struct profile_kind kind_of_columns(struct proto *proto)
{
	const message_list *given = &proto->messages[PROTO_SAMPLE_TYPE];
	const size_t count = MIN(given->count, MAX_VALUES);
	struct value_type types[MAX_VALUES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		proto->columns[i] = given->count - count + i + 1;
		types[i] = type_in(proto, given->at[proto->columns[i] - 1]);
	}

	const struct profile_kind kind = kind_of_values(types, count);
	struct event event;

	/* A counter's profile that was converted still adds up with the journals of that event. */
	if (count > COUNTER_EVENTS && event_find(types[COUNTER_EVENTS].name, &event) &&
	    event.kind.is_counter) {
		event.kind.tag = kind.tag;
		if (kind_equals(&kind, &event.kind))
			return kind_of_counter(event.kind.name);
	}
	return kind;
}

static bool settle_kind(struct proto *proto, struct recording *recording, struct error *err)
{
	const message_list *given = &proto->messages[PROTO_SAMPLE_TYPE];
	size_t chosen = column_called(proto, string_at(proto, proto->numbers[PROTO_DEFAULT_TYPE]));
	const struct profile_kind *heap =
		column_called(proto, kind_peak.types[HEAP_INUSE_SPACE].name) ? &kind_peak
									     : &kind_heap;
	struct profile_kind kind = is_cpu(proto, recording)
					   ? (has_waits(proto) ? kind_waits : kind_cpu)
				   : is_heap(proto, heap) ? *heap
							  : kind_of_columns(proto);

	recording->heap.has_peak_rows = kind.is_at_peak;
	for (size_t i = 0; !kind.is_time && i < MAX_VALUES; i++)
		if (proto->columns[i] == (chosen ? chosen : given->count))
			kind.default_type = i;
	return profile_accept(proto->profile, &kind, recording->path, err);
}

static void remember(struct proto *proto, unsigned kind, uint64_t id, size_t index)
{
	map_slot(&proto->ids, kind, id)->number = index;
}

static void read_mapping(struct proto *proto, struct bytes message, bool is_first)
{
	uint64_t fields[PROTO_MAPPING_FIELDS];
	uint8_t id[JOURNAL_MAX_BUILD_ID];

	protobuf_get_numbers(message, fields, COUNT_OF(fields));

	const char *hex = string_at(proto, fields[PROTO_MAPPING_BUILD_ID]);
	struct mapping mapping = { .start = fields[PROTO_MAPPING_START],
				   .end = fields[PROTO_MAPPING_END],
				   .offset = fields[PROTO_MAPPING_OFFSET],
				   .path = string_at(proto, fields[PROTO_MAPPING_PATH]),
				   .build_id = { id, hex_parse(hex, id, sizeof(id)) } };

	mapping.is_program = is_first && *mapping.path != '[' && !strstr(mapping.path, ".so");

	uint32_t index = mapping.start < mapping.end
				 ? space_load(&proto->space, proto->profile, mapping)
				 : NO_MAPPING;

	if (index != NO_MAPPING)
		remember(proto, PROTO_MAPPING, fields[PROTO_ID], index);
}

static void read_function(struct proto *proto, struct bytes message)
{
	uint64_t fields[PROTO_FUNCTION_FIELDS];

	protobuf_get_numbers(message, fields, COUNT_OF(fields));

	const char *name = string_at(proto, fields[PROTO_FUNCTION_NAME]);
	const char *system_name = string_at(proto, fields[PROTO_FUNCTION_SYSTEM_NAME]);
	const char *file = string_at(proto, fields[PROTO_FUNCTION_FILE]);

	if (!*name && !*system_name)
		return;
	remember(proto, PROTO_FUNCTION, fields[PROTO_ID], proto->functions.count);
	*PUSH(proto->functions) =
		(struct given_frame){ .name = *name ? name : system_name,
				      .system_name = *system_name ? system_name : name,
				      .file = *file ? file : NULL,
				      .function_line = (unsigned)fields[PROTO_FUNCTION_LINE] };
}

static void read_location(struct proto *proto, struct bytes message)
{
	VECTOR(struct given_frame) frames = { 0 };
	uint64_t fields[PROTO_LOCATION_LINE], line[PROTO_LINE_FIELDS];
	struct field field;

	protobuf_get_numbers(message, fields, COUNT_OF(fields));
	for (struct cursor in = { .bytes = message }; protobuf_next(&in, &field);) {
		protobuf_get_numbers(field.bytes, line, COUNT_OF(line));

		const union map_value *function =
			map_find(&proto->ids, PROTO_FUNCTION, line[PROTO_LINE_FUNCTION]);

		if (field.id != PROTO_LOCATION_LINE || !function || !proto->functions.at)
			continue;
		/*
		 * At the limit, replace the last frame, so that the outermost one is always kept.
		 */
		frames.count -= frames.count == MAX_INLINED;
		if (frames.count)
			frames.at[frames.count - 1].inlined = true;
		*PUSH(frames) = proto->functions.at[function->number];
		frames.at[frames.count - 1].line = (unsigned)line[PROTO_LINE_NUMBER];
	}

	const union map_value *mapping =
		map_find(&proto->ids, PROTO_MAPPING, fields[PROTO_LOCATION_MAPPING]);
	/* Its addresses already lie inside the call, so none counts as a return address. */
	struct location location = { .mapping = mapping ? (uint32_t)mapping->number : NO_MAPPING,
				     .pc = fields[PROTO_LOCATION_ADDRESS],
				     .vaddr = fields[PROTO_LOCATION_ADDRESS] };

	if (mapping)
		location.vaddr += proto->profile->mappings.at[location.mapping].offset -
				  proto->profile->mappings.at[location.mapping].start;
	remember(proto, PROTO_LOCATION, fields[PROTO_ID],
		 frames.count
			 ? profile_given_location(proto->profile, location, frames.at, frames.count)
			 : profile_location(proto->profile, location));
	RELEASE(frames);
}

static void read_label(const struct proto *proto, struct bytes message, struct thread *thread,
		       struct recording *recording, struct raw_sample *sample,
		       struct label of_wait[2])
{
	uint64_t fields[PROTO_LABEL_FIELDS];

	protobuf_get_numbers(message, fields, COUNT_OF(fields));

	const char *key = string_at(proto, fields[PROTO_LABEL_KEY]);
	const char *text = string_at(proto, fields[PROTO_LABEL_TEXT]);

	if (strcmp(key, "thread") == 0)
		thread->name = text;
	else if (strcmp(key, "tid") == 0)
		thread->tid = fields[PROTO_LABEL_NUMBER];
	else if (strcmp(key, "pid") == 0)
		thread->pid = fields[PROTO_LABEL_NUMBER];
	else if (strcmp(key, "process") == 0)
		recording->name = text;
	else if (strcmp(key, LABEL_WAIT_KIND) == 0)
		of_wait[0].text = text;
	else if (strcmp(key, LABEL_WAIT_CALL) == 0)
		of_wait[1].text = text;
	else if (strcmp(key, LABEL_LEAK) == 0)
		sample->labels = profile_labels(proto->profile, &(struct label){ key, text, 0 }, 1);
}

static void read_sample(struct proto *proto, struct bytes message, struct recording *recording)
{
	struct raw_sample sample = { .recording = recording };
	VECTOR(uint32_t) locations = { 0 };
	address_list ids = { 0 }, values = { 0 };
	struct thread thread = { .name = "" };
	struct label of_wait[] = { { .key = LABEL_WAIT_KIND }, { .key = LABEL_WAIT_CALL } };
	struct raw_wait wait;
	struct field field;

	recording->name = NULL;
	for (struct cursor in = { .bytes = message }; protobuf_next(&in, &field);) {
		if (field.id == PROTO_SAMPLE_LABEL)
			read_label(proto, field.bytes, &thread, recording, &sample, of_wait);
		else if (field.id <= PROTO_SAMPLE_VALUES)
			protobuf_get_list(&field, field.id == PROTO_SAMPLE_VALUES ? &values : &ids);
	}
	for (size_t i = 0; i < MAX_VALUES; i++)
		if (proto->columns[i] && proto->columns[i] <= values.count)
			sample.values[i] = (int64_t)values.at[proto->columns[i] - 1];
	if (proto->profile->kind.is_time)
		sample.values[TIME_MICROSECONDS] =
			sample.values[TIME_MICROSECONDS] * proto->nanoseconds / 1000;
	EACH (id, ids) {
		const union map_value *known = map_find(&proto->ids, PROTO_LOCATION, *id);

		if (locations.count == JOURNAL_MAX_WORDS) {
			*PUSH(locations) = profile_marker(proto->profile, PC_INCOMPLETE);
			break;
		}
		proto->unknown_locations += !known;
		*PUSH(locations) = known ? (uint32_t)known->number
					 : profile_marker(proto->profile, PC_UNKNOWN);
	}
	recording->heap.is_leak_check |= sample.labels != NO_LABELS;
	if (proto->profile->kind.has_waits &&
	    (sample.values[WAITS_COUNT] || sample.values[WAITS_MICROSECONDS])) {
		wait = (struct raw_wait){ .tid = thread.tid,
					  .count = (uint64_t)sample.values[WAITS_COUNT] };
		sample.wait = &wait;
		sample.labels = profile_labels(proto->profile, of_wait, COUNT_OF(of_wait));
	}
	recording->pid = thread.pid;
	sample.thread = profile_thread(proto->profile, thread.pid, thread.tid, thread.name);
	sample.locations = locations.at;
	sample.depth = locations.count;
	proto->reading->take(proto->reading->arg, &sample);
	RELEASE(locations);
	RELEASE(ids);
	RELEASE(values);
}

static void read_messages(struct proto *proto, struct recording *recording)
{
	const message_list *mappings = &proto->messages[PROTO_MAPPING];

	for (size_t i = 0; i < MIN(mappings->count, MAX_MAPPINGS + 1); i++)
		read_mapping(proto, mappings->at[i], !i);
	EACH (message, proto->messages[PROTO_FUNCTION])
		read_function(proto, *message);
	EACH (message, proto->messages[PROTO_LOCATION])
		read_location(proto, *message);
	EACH (message, proto->messages[PROTO_SAMPLE])
		read_sample(proto, *message, recording);
	/* Its mappings are of no one process. */
	recording->pid = 0;
	if (proto->unknown_locations)
		notice(proto->reading->notices,
		       "%s: %zu frames refer to locations that it does not hold, and are [unknown]",
		       recording->path, proto->unknown_locations);
}

bool proto_read(const struct reading *reading, const char *path, struct bytes contents,
		struct error *err)
{
	struct proto proto = { .reading = reading, .profile = reading->profile };
	struct recording recording = { .path = pool_intern(&proto.profile->pool, path),
				       .has_names = reading->format->has_names };
	struct cursor in = { .bytes = contents };
	struct field field;
	size_t whole = 0;

	for (; protobuf_next(&in, &field); whole = in.offset) {
		if (field.id < PROTO_FIELDS && field.has_bytes)
			*PUSH(proto.messages[field.id]) = field.bytes;
		else if (field.id < PROTO_FIELDS)
			proto.numbers[field.id] = field.number;
	}
	if (in.bad)
		notice_damage(
			reading->notices,
			"%s: the file is cut short or damaged at byte %zu. What comes before it is "
			"reported",
			path, whole);

	bool accepted = settle_kind(&proto, &recording, err);

	if (accepted) {
		struct recording *added = PUSH(proto.profile->recordings);

		*added = recording;
		added->elapsed_us = proto.numbers[PROTO_DURATION] / 1000;
		proto.space = space_of(proto.profile, added);
		read_messages(&proto, added);
		space_deinit(&proto.space);
	}
	for (size_t i = 0; i < PROTO_FIELDS; i++)
		RELEASE(proto.messages[i]);
	RELEASE(proto.functions);
	map_deinit(&proto.ids);
	return accepted;
}
