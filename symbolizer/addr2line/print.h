/* Prints answers in the format of GNU addr2line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct answer_style {
	bool addresses, functions, inlines, demangle, basenames, pretty;
};

/* A name or a path, as it is printed. */
struct shown {
	size_t length;
	char text[];
};

struct printed_frame {
	const struct shown *name, *file; /* There is no name unless the style has functions. */
	unsigned line, discriminator;
	bool is_inlined; /* Another frame follows this one. */
};

/* `frames` is null if nothing is known of the address. */
void print_answer(struct answer_style style, uint64_t address, size_t word_size,
		  const struct printed_frame *frames);
