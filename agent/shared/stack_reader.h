/* Reads a stopped process's stacks word by word, and recognizes the kernel's signal frames in them.
 * Freestanding. */
#pragma once

#include "shared/process_view.h"

#define STACK_READER_BLOCK 2048u
#define STACK_READER_ROOM (2 * (size_t)STACK_READER_BLOCK)

/* Set the first two, and leave the rest as zeros. */
struct stack_reader {
	struct process_view *view;
	uint8_t *room; /* STACK_READER_ROOM bytes, aligned as from malloc. */
	struct {
		board_word end; /* Of the block, or 0. */
		size_t size;
	} held[2];
};

/* `address` is aligned to a word. */
bool stack_reader_word(struct stack_reader *reader, board_word address, board_word *value);

struct signal_frame {
	board_word sp;    /* The one that was interrupted. */
	board_word pc_at; /* Where the interrupted pc is saved. ARM's cpsr follows it. */
	/* If it is the first frame on an alternate stack, that stack's bounds. The start is 0 if
	 * the frame does not give it. */
	board_word stack_start, stack_end;
};

/* Whether a ucontext_t that the kernel has made starts at `address`, which holds `first_word`. It
 * may be a stale one. */
bool stack_reader_signal_frame(struct stack_reader *reader, board_word address,
			       board_word first_word, struct signal_frame *frame);
