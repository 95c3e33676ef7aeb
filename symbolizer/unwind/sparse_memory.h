/* Stack memory of which only some words were recorded, as in the agent's snapshots. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/memory.h"

struct sparse_memory {
	struct stack_memory memory;
	/* The rest is private. */
	struct stack_words words; /* At the end of `buffer`, so that outer words need not move. */
	struct stack_word *buffer;
	size_t capacity;
	size_t next; /* The index after the highest word that has been read. */
};

void sparse_memory_init(struct sparse_memory *sparse);
void sparse_memory_deinit(struct sparse_memory *sparse);

/* Replaces its contents with a copy of `words`, and works out how much is unchanged. */
void sparse_memory_load(struct sparse_memory *sparse, struct stack_words words);
