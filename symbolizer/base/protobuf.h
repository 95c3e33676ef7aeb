/* The wire format of protocol buffers. */
#pragma once

#include "base/cursor.h"

struct field {
	uint64_t id;
	bool has_bytes; /* A string, a message or packed numbers. Otherwise `number` is set. */
	uint64_t number;
	struct bytes bytes;
};

/* Returns false at the end of the message, and for a truncated field, which also sets `in->bad`. */
bool protobuf_next(struct cursor *in, struct field *field);

/* Stores the last value of each numeric field whose id is below `count`, and 0 for the others. */
void protobuf_get_numbers(struct bytes message, uint64_t *numbers, size_t count);

/* Adds the values of a repeated field, packed or not. */
void protobuf_get_list(const struct field *field, address_list *list);

void protobuf_put_varint(byte_buffer *out, uint64_t value);

/* Writes nothing for zero, which is the default of a field. */
void protobuf_put_number(byte_buffer *out, unsigned id, uint64_t value);
void protobuf_put_bytes(byte_buffer *out, unsigned id, struct bytes bytes);

/* Also empties `message`, for the next one. */
void protobuf_put_message(byte_buffer *out, unsigned id, byte_buffer *message);
