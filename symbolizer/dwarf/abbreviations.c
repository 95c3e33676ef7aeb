#include "dwarf/abbreviations.h"

#include <string.h>

#define MAX_ATTRIBUTES 64

/* Reads what follows an abbreviation's code. It is much quicker to find the two zeros that end it
 * than to parse it. If there are three, the first is an implicit constant, or else the last ends
 * the table. */
static struct bytes take_abbreviation(struct cursor *in)
{
	const size_t start = in->offset;

	cursor_uleb(in);
	cursor_bytes(in, 1);
	do
		cursor_string(in);
	while (cursor_unsigned(in, 1));
	if (cursor_remaining(in) && !in->bytes.data[in->offset])
		in->offset++;
	return (struct bytes){ in->bytes.data + start, in->offset - start };
}

/* Producers number their abbreviations from 1, so they are listed only up to the one needed. */
static bool list_abbreviations(struct abbreviations *table, uint64_t code)
{
	while (table->list.count < code) {
		struct cursor in =
			reader_cursor(table->reader, table->reader->sections.abbrev, table->end);

		if (cursor_uleb(&in) != table->list.count + 1)
			return false;

		const struct bytes bytes = take_abbreviation(&in);

		if (in.bad)
			return false;
		PUSH(table->list)->bytes = bytes;
		table->end = in.offset;
	}
	return true;
}

static struct shape *read_shape(const struct abbreviations *table, struct bytes bytes)
{
	struct cursor in = { .bytes = bytes };
	struct shape_attribute attributes[MAX_ATTRIBUTES];
	struct shape made = { bytes, .tag = (unsigned)cursor_uleb(&in) };

	memset(made.first, MAX_ATTRIBUTES, sizeof(made.first));
	made.has_children = cursor_unsigned(&in, 1);
	for (uint64_t name; (name = cursor_uleb(&in));) {
		const uint64_t form = cursor_uleb(&in);
		const int size = form_size(table->sizes, form);
		const int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(&in) : 0;

		if (made.count == MAX_ATTRIBUTES || made.end.unfixed == SHAPE_MAX_UNFIXED ||
		    MAX(name, form) > UINT16_MAX)
			return NULL;
		attributes[made.count] = (struct shape_attribute){ (uint16_t)name, (uint16_t)form,
								   made.end, size, constant };
		made.first[name % SHAPE_BUCKETS] =
			(uint8_t)MIN(made.first[name % SHAPE_BUCKETS], made.count);
		if (size == FORM_NOT_FIXED)
			made.unfixed[made.end.unfixed++] = (uint8_t)made.count;
		made.end.skip = size == FORM_NOT_FIXED ? 0 : (uint16_t)(made.end.skip + size);
		made.count++;
	}
	if (cursor_uleb(&in) || in.bad || !made.tag)
		return NULL;

	const size_t size = made.count * sizeof(*attributes);
	struct shape *shape = pool_allocate(&table->reader->pool, sizeof(*shape) + size);

	*shape = made;
	memcpy(shape->attributes, attributes, size);
	return shape;
}

static uint64_t key_of(struct form_sizes sizes)
{
	return sizes.version << 16 | sizes.offset << 8 | sizes.address;
}

/* Any number of units can use one table. A list for each would take time and memory that grow as
 * the square of the file's size. */
struct abbreviations *abbreviations_at(struct reader *reader, uint64_t offset,
				       struct form_sizes sizes)
{
	union map_value *slot = map_slot(&reader->tables, offset, key_of(sizes));
	struct abbreviations *table = slot->pointer;

	if (table) {
		table->is_shared = true;
		return table;
	}
	table = slot->pointer = pool_allocate(&reader->pool, sizeof(*table));
	*table = (struct abbreviations){ reader, sizes, .start = offset, .end = offset };
	return table;
}

/* The units of a file have most of their shapes in common. */
const struct shape *abbreviations_read(struct abbreviations *table, uint64_t code)
{
	if (!list_abbreviations(table, code))
		return NULL;

	struct abbreviation *abbreviation = &table->list.at[code - 1];
	const struct bytes bytes = abbreviation->bytes;
	union map_value *slot = map_slot(&table->reader->shapes, hash_bytes(bytes.data, bytes.size),
					 key_of(table->sizes));
	const struct shape *known = slot->pointer;

	if (!known || !bytes_equal(known->bytes, bytes))
		slot->pointer = read_shape(table, bytes);
	return abbreviation->shape = slot->pointer;
}

void abbreviations_trim(struct abbreviations *table)
{
	if (table->is_shared)
		return;
	RELEASE(table->list);
	table->end = table->start;
}
