/*
 * The coding of stack words in a snapshot with SAMPLE_ALL_OF_STACK. Freestanding.
 *
 * A word is coded without reference to its place, so the frames of a recursion give the same tokens
 * again and again, and a stack that has overflowed takes few more bytes than any other.
 */
#pragma once

#include "shared/snapshot.h"

/* A stack of 8 MiB has no more than this. */
#define STACK_CODING_MAX_WORDS (1u << 21)
#define STACK_CODING_HISTORY 256

struct stack_token {
	uint64_t head, difference;
};

/* What the tokens count from. */
struct stack_position {
	board_word next, last_code, last_far;
};

struct stack_coder {
	/* All of it is private. */
	uint8_t *out, *limit;
	unsigned word_size;
	struct stack_position position;
	size_t count, distance, repeated;
	struct stack_token *history;
};

/* `history` has room for STACK_CODING_HISTORY tokens. The output, up to `end`, has room for at
 * least 128 bytes. No word may lie below `start`. */
void stack_coder_begin(struct stack_coder *coder, uint8_t *out, uint8_t *end,
		       struct stack_token *history, const struct snapshot *snapshot,
		       unsigned word_size, board_word start);

/* Addresses must rise. Returns false if there is no room for the word. */
bool stack_coder_add(struct stack_coder *coder, struct stack_word word, bool points_to_stack);

/* Returns the end of the output. */
uint8_t *stack_coder_end(struct stack_coder *coder);

/* Stores up to STACK_CODING_MAX_WORDS words, or only counts them if `words->at` is null. Returns
 * false for a damaged coding, whose words so far are still right. */
bool stack_coding_read(struct wire_in in, const struct snapshot *snapshot, unsigned word_size,
		       struct stack_words *words);
