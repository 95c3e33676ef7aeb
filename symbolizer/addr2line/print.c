#include "addr2line/print.h"

#include <stdio.h>

static void print_shown(const struct shown *text)
{
	fwrite_unlocked(text->text, 1, text->length, stdout);
}

/* printf() would take longer than all the rest of the printing. */
static inline void print_number(uint64_t number, unsigned base, size_t least_digits)
{
	char digits[20];
	size_t count = 0;

	for (; number || count < least_digits; number /= base)
		digits[count++] = "0123456789abcdef"[number % base];
	while (count)
		putchar_unlocked(digits[--count]);
}

static void print_frame(struct answer_style style, const struct printed_frame *frame)
{
	if (style.functions) {
		print_shown(frame->name);
		if (style.pretty)
			fputs_unlocked(" at ", stdout);
		else
			putchar_unlocked('\n');
	}
	print_shown(frame->file);
	putchar_unlocked(':');
	if (frame->line)
		print_number(frame->line, 10, 1);
	else
		putchar_unlocked('?');
	if (frame->line && frame->discriminator) {
		fputs_unlocked(" (discriminator ", stdout);
		print_number(frame->discriminator, 10, 1);
		putchar_unlocked(')');
	}
	putchar_unlocked('\n');
}

void print_answer(struct answer_style style, uint64_t address, size_t word_size,
		  const struct printed_frame *frames)
{
	if (style.addresses) {
		fputs_unlocked("0x", stdout);
		print_number(address, 16, 2 * word_size);
		fputs_unlocked(style.pretty ? ": " : "\n", stdout);
	}
	if (!frames) {
		printf("%s??:0\n", !style.functions ? "" : style.pretty ? "?? " : "??\n");
		return;
	}
	for (print_frame(style, frames); frames->is_inlined; print_frame(style, ++frames))
		if (style.pretty)
			fputs_unlocked(" (inlined by) ", stdout);
}
