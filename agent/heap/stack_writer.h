/* Writes captured stacks to a journal as samples, each after the records of its libraries. For the
 * service thread, under the lock. */
#pragma once

#include "heap/libraries.h"
#include "heap/stack_capture.h"
#include "shared/journal_writer.h"

/* Every stack's outermost word is put at this address, so that rows can share their outer words. */
#define STACK_WRITER_TOP 0xff000000u

struct stack_writer {
	struct journal_writer journal;
	struct captured_stack stack; /* Its `words` have room for the longest stack. */
	struct stack_word *words;
};

/* The memory that a writer needs for stacks of up to `most_words`. */
size_t stack_writer_room(size_t most_words);

/* `room` is aligned as from malloc. One writer can be in use at a time. */
void stack_writer_init(struct stack_writer *writer, journal_sink *sink, void *arg, void *room,
		       size_t most_words);

/* Writes a library's record, unless the reader has it. */
void stack_writer_library(struct stack_writer *writer, struct library *library);
void stack_writer_program(struct stack_writer *writer);

/* Writes `sample` with `stack` as its snapshot, and `flags` added to that. */
void stack_writer_sample(struct stack_writer *writer, struct journal_sample sample,
			 const struct captured_stack *stack, uint32_t flags);
