#include "core/stack_facts.h"

#include <asm/errno.h>
#include <asm/fcntl.h>

#include "core/sys.h"
#include "core/text.h"

#define PRESENT_OR_SWAPPED ((uint64_t)3 << 62)
#define OWN_OR_SWAPPED ((uint64_t)0x41 << 56)

/*
 * A sample's copy can run off the top of a stack that has no guard above it, and reading maps the
 * shared page of zeros. So shared pages at the bottom do not count, unless all pages are shared, as
 * after a fork.
 */
static long find_lowest(int fd, uint64_t first, uint64_t last, bool has_neighbour, uint64_t *found)
{
	uint64_t entries[256];

	for (uint64_t at = first; at <= last;) {
		const size_t most = sizeof(entries) / sizeof(*entries);
		const size_t count = last - at < most ? (size_t)(last - at) + 1 : most;

		if (sys_pread(fd, entries, count * 8, at * 8) != (long)count * 8)
			return -ESRCH;
		for (size_t i = 0; i < count; i++) {
			if (!(entries[i] & PRESENT_OR_SWAPPED)) {
				has_neighbour = false;
			} else if (!has_neighbour || entries[i] & OWN_OR_SWAPPED) {
				*found = at + i;
				return 0;
			}
		}
		at += count;
	}
	*found = has_neighbour ? first : 0;
	return 0;
}

long stack_facts_lowest_page(int task, size_t page_size, uint64_t start, uint64_t end,
			     bool has_neighbour, uint64_t *page)
{
	const int fd = sys_open(task, "pagemap", O_RDONLY), shift = __builtin_ctzl(page_size);
	uint64_t found = 0;

	if (fd < 0)
		return fd;

	const long result =
		find_lowest(fd, start >> shift, (end - 1) >> shift, has_neighbour, &found);

	sys(close, fd);
	found <<= shift;
	if (found && (!*page || found < *page))
		*page = found;
	return result;
}

uint64_t stack_facts_limit(int task)
{
	char text[512];

	sys_read_text(task, "limits", text, sizeof(text));
	for (const char *at = text; *at; at = text_line_end(at + 1)) {
		const char *value = text_after(at, "\nMax stack size");

		if (!value)
			continue;
		while (*value == ' ')
			value++;
		return text_parse_wide(&value, 10);
	}
	return 0;
}

/* The file has the call's number and six arguments, or else -1, and then sp and pc. */
bool stack_facts_call(int task, struct blocked_call *call)
{
	char text[192];
	const char *at = text;
	uint64_t values[8];
	size_t count = 0;

	sys_read_text(task, "syscall", text, sizeof(text));
	at += *at == '-';
	*call = (struct blocked_call){ .number = (uint32_t)text_parse(&at, 10) };
	for (const char *digits; count < 8 && (digits = text_after(at, " 0x")); at = digits)
		values[count++] = text_parse_wide(&digits, 16);
	if (count < 2)
		return false;
	call->is_in_call = count == 8;
	if (call->is_in_call)
		__builtin_memcpy(call->arguments, values, sizeof(call->arguments));
	call->sp = values[count - 2];
	call->pc = values[count - 1];
	return call->sp;
}
