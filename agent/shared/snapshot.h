/* A sparse snapshot of a thread, and its coding in the journal. Freestanding.
 *
 * Only registers and stack words that look like code or stack addresses are present. What is
 * absent is unknown, never zero. */
#pragma once

#include "shared/wire.h"
#include "shared/word_history.h"

/* The format allows any number of registers, but no unwinder needs more than these. */
#define SNAPSHOT_REGISTERS 32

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
	/* If the pc seems to be at a system call or just past one, its number plus one. Else 0. */
	uint32_t system_call;
	uint32_t vector_bytes; /* The length of SVE's vectors, or 0. */
	uint64_t time_us;
	board_word pc, sp;
	board_word registers[SNAPSHOT_REGISTERS];
};

/* In rising order of address. */
struct stack_words {
	struct stack_word *at;
	size_t count;
};

/* What a recorder already knows about a snapshot's words, so that they need not be compared again.
 * The last `shared` of them are also the last of the snapshot that had the number `parent`. */
struct words_lineage {
	uint32_t number; /* With 0, the other members are not set. */
	uint32_t parent;
	size_t shared;
};

/* The maximum coded size of a snapshot with `words` stack words. */
#define SNAPSHOT_MAX_SIZE(words) (512 + (words) * (2 * sizeof(board_word) + 4))

/* What a snapshot is coded against. A reader leaves out `same_tail` and `stack_top`. */
struct snapshot_basis {
	struct stack_words previous;
	struct word_history *history; /* Null unless the process has one. Coding updates it. */
	size_t same_tail;             /* The result of stack_words_same_tail. */
	board_word stack_top;         /* Values from sp up to here are coded as stack addresses. */
	unsigned word_size;           /* The process's word size: 4 or 8. */
};

/* Leaves out the thread, time, weight, system call and vector length, which the sample holds. */
uint8_t *snapshot_put(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
		      const struct snapshot_basis *basis);

/* These read a snapshot's three parts in turn. Version 1 has other fields after the first. */
bool snapshot_get_flags(struct wire_in *in, struct snapshot *snapshot);
bool snapshot_get_registers(struct wire_in *in, struct snapshot *snapshot);

/* Reads the stack words into `words`, which has room for `capacity`. On failure, the words read
 * so far are still right. Words from `*same_from` upward are exactly those of `previous`. */
bool snapshot_get_words(struct wire_in *in, const struct snapshot *snapshot,
			const struct snapshot_basis *basis, struct stack_words *words,
			size_t capacity, board_word *same_from);

/* How many words at the end of both are equal. */
size_t stack_words_same_tail(struct stack_words a, struct stack_words b);

bool stack_words_find(struct stack_words words, board_word address, board_word *value);
