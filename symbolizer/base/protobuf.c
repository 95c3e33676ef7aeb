#include "base/protobuf.h"

#include <string.h>

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

bool protobuf_next(struct cursor *in, struct field *field)
{
	if (in->bad || !cursor_remaining(in))
		return false;

	uint64_t tag = cursor_uleb(in), type = tag & 7;

	*field = (struct field){ .id = tag >> 3, .has_bytes = type == WIRE_BYTES };
	if (type == WIRE_BYTES)
		field->bytes = cursor_bytes(in, cursor_uleb(in));
	else if (type == WIRE_VARINT)
		field->number = cursor_uleb(in);
	else if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
		field->number = cursor_unsigned(in, type == WIRE_FIXED64 ? 8 : 4);
	else
		in->bad = true;
	in->bad |= !field->id;
	return !in->bad;
}

void protobuf_get_numbers(struct bytes message, uint64_t *numbers, size_t count)
{
	struct field field;

	memset(numbers, 0, count * sizeof(*numbers));
	for (struct cursor in = { .bytes = message }; protobuf_next(&in, &field);)
		if (field.id < count)
			numbers[field.id] = field.number;
}

void protobuf_get_list(const struct field *field, address_list *list)
{
	if (!field->has_bytes)
		*PUSH(*list) = field->number;
	for (struct cursor in = { .bytes = field->bytes }; cursor_remaining(&in) && !in.bad;)
		*PUSH(*list) = cursor_uleb(&in);
}

void protobuf_put_varint(byte_buffer *out, uint64_t value)
{
	uint8_t *at = buffer_reserve(out, 10);

	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	out->count = (size_t)(at - out->at);
}

void protobuf_put_number(byte_buffer *out, unsigned id, uint64_t value)
{
	if (!value)
		return;
	protobuf_put_varint(out, id << 3 | WIRE_VARINT);
	protobuf_put_varint(out, value);
}

void protobuf_put_bytes(byte_buffer *out, unsigned id, struct bytes bytes)
{
	protobuf_put_varint(out, id << 3 | WIRE_BYTES);
	protobuf_put_varint(out, bytes.size);
	buffer_append(out, bytes);
}

void protobuf_put_message(byte_buffer *out, unsigned id, byte_buffer *message)
{
	protobuf_put_bytes(out, id, (struct bytes){ message->at, message->count });
	message->count = 0;
}
