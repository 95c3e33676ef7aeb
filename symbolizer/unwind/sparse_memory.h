/* Stack memory of which only some words were recorded, as in the agent's snapshots. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/memory.h"

struct sparse_memory {
	struct stack_memory memory;
	/* The rest is private. */
	struct stack_words words; /* Borrowed. */
	size_t next;              /* The index after the highest word that has been read. */
};

struct sparse_memory sparse_memory_of(struct stack_words words);
