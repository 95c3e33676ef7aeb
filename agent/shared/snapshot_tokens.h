/* What the writer and the reader of a snapshot's stack words share. Freestanding. */
#pragma once

#include "shared/word_history.h"

/* The low two bits of each token in the list of stack words. */
enum token {
	TOKEN_KEEP,
	TOKEN_DROP,
	TOKEN_CODE,
	TOKEN_STACK, /* It is TOKEN_CODE with one more bit. */
	/* With a history, this takes the place of TOKEN_DROP, which then follows a 0. */
	TOKEN_RECALL = TOKEN_DROP,
};

/* The bits of a slot that do not fit in the byte after TOKEN_RECALL. */
#define HIGH_SLOT_BITS (WORD_HISTORY_BITS - 8)
