/* A sparse snapshot of a thread, and its coding in the journal. Freestanding.
 *
 * Only registers and stack words that look like code or stack addresses are present. What is
 * absent is unknown, never zero. */
#pragma once

#include "shared/wire.h"

#define SNAPSHOT_REGISTERS 31

struct stack_word {
	board_word address, value;
};

struct snapshot {
	uint32_t flags;     /* enum sample_flag */
	uint32_t condition; /* The N, Z, C and V flags, from bit 3 down. */
	uint32_t context;   /* Which earlier snapshot the words are coded against. */
	uint32_t tid;
	uint32_t weight; /* In sampling periods. */
	uint32_t known;  /* Which of `registers` are present, by DWARF number. */
	uint64_t time_us;
	board_word pc, sp;
	board_word registers[SNAPSHOT_REGISTERS];
};

/* In rising order of address. */
struct stack_words {
	struct stack_word *at;
	size_t count;
};

/* The most bytes that a snapshot with `words` stack words is coded in. */
#define SNAPSHOT_MAX_SIZE(words) (512 + (words) * (2 * sizeof(board_word) + 4))

/* Calls `note_code` with each code address that it writes. Values from the snapshot's sp up to
 * `stack_top` are coded as stack addresses. `same_tail` is what stack_words_same_tail gives. */
uint8_t *snapshot_put(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
		      struct stack_words previous, size_t same_tail, board_word stack_top,
		      void (*note_code)(board_word));

/* Reads all but the stack words, which follow in `in`. */
bool snapshot_get(struct wire_in *in, struct snapshot *snapshot);

/* Reads the stack words into `words`, which has room for `capacity`. On failure, the words read
 * so far are still right. Words from `*same_from` upward are exactly those of `previous`. */
bool snapshot_get_words(struct wire_in *in, const struct snapshot *snapshot, size_t word_size,
			struct stack_words previous, struct stack_words *words, size_t capacity,
			board_word *same_from);

/* How many words at the end of both are equal, rounded down to an even number. */
size_t stack_words_same_tail(struct stack_words a, struct stack_words b);

bool stack_words_find(struct stack_words words, board_word address, board_word *value);
