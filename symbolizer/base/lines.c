#include "base/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct bytes without_byte_order_mark(struct bytes text)
{
	const size_t size = sizeof(BYTE_ORDER_MARK) - 1;

	if (text.size >= size && memcmp(text.data, BYTE_ORDER_MARK, size) == 0)
		return (struct bytes){ text.data + size, text.size - size };
	return text;
}

char *line_next(struct line_reader *reader)
{
	struct bytes rest = reader->number ? reader->rest : without_byte_order_mark(reader->rest);

	if (!rest.size)
		return NULL;

	const uint8_t *end = memchr(rest.data, '\n', rest.size);
	size_t length = end ? (size_t)(end - rest.data) : rest.size, taken = length + (end != NULL);
	char *line = (char *)buffer_reserve(&reader->buffer, length + 1);

	while (length && rest.data[length - 1] == '\r')
		length--;
	memcpy(line, rest.data, length);
	line[length] = '\0';
	reader->rest = (struct bytes){ rest.data + taken, rest.size - taken };
	reader->unended = !end;
	reader->number++;
	return line;
}
