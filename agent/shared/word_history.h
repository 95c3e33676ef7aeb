/*
 * The stack words that recent samples have spelled out or recalled, for any thread. A program
 * passes through the same calls again and again, so a later sample can refer to a run of these
 * instead of spelling it out. The writer and a reader each keep one, in step. Freestanding.
 */
#pragma once

#include "shared/format.h"

#define WORD_HISTORY_BITS 12
#define WORD_HISTORY_SLOTS (1u << WORD_HISTORY_BITS)
/* A process with a history uses no more contexts than this. */
#define WORD_HISTORY_CONTEXTS 16

/* A word, without its place. */
struct history_entry {
	board_word head;  /* The token that would spell it out. */
	board_word value; /* A stack address is kept as its distance from the word. */
};

struct word_history {
	size_t count; /* The words added since it was emptied. The next slot is this, wrapped. */
	bool is_lost; /* A reader has missed a sample, and can recall nothing until it is emptied.
		       */
	uint16_t heads[WORD_HISTORY_SLOTS];
	board_word values[WORD_HISTORY_SLOTS];
	/* For the writer: by an entry's hash, the slot in which it was last seen. */
	uint16_t places[WORD_HISTORY_SLOTS];
};

static inline void word_history_empty(struct word_history *history)
{
	history->count = 0;
	history->is_lost = false;
}

static inline void word_history_add(struct word_history *history, struct history_entry entry)
{
	const size_t slot = history->count++ % WORD_HISTORY_SLOTS;

	history->heads[slot] = (uint16_t)entry.head;
	history->values[slot] = entry.value;
}

/* False if the slot is empty. Here and below, `slot` wraps. */
static inline bool word_history_get(const struct word_history *history, size_t slot,
				    struct history_entry *entry)
{
	slot %= WORD_HISTORY_SLOTS;
	if (slot >= history->count)
		return false;
	*entry = (struct history_entry){ history->heads[slot], history->values[slot] };
	return true;
}

static inline bool word_history_holds(const struct word_history *history, size_t slot,
				      struct history_entry entry)
{
	slot %= WORD_HISTORY_SLOTS;
	return slot < history->count && history->values[slot] == entry.value &&
	       history->heads[slot] == entry.head;
}

static inline uint16_t *word_history_place(struct word_history *history, struct history_entry entry)
{
	return &history->places[(uint32_t)(entry.value + (entry.head << 16)) * 0x9e3779b1u >>
				(32 - WORD_HISTORY_BITS)];
}
