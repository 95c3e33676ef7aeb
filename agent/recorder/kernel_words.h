/*
 * Shortens the kernel's names. Its tens of thousands are made of a few thousand words, so a name is
 * coded as the numbers of its words, less those that it shares with the name before.
 */
#pragma once

#include "shared/outside_records.h"

/* The most bytes that one name's code takes. */
#define KERNEL_WORDS_MAX_CODE (5 * (KERNEL_MAX_NAME + 2))

/* Memory that is handed out in pieces and released at once. A zeroed one is empty. */
struct kernel_arena {
	void *slabs;
	uint8_t *next, *end;
};

/* Aligns `next`, and moves it on if need be, so that `size` zeroed bytes follow it. */
void kernel_arena_reserve(struct kernel_arena *arena, size_t size, size_t alignment);
void kernel_arena_deinit(struct kernel_arena *arena);

/* A zeroed one is empty. */
struct kernel_words {
	struct kernel_arena arena;
	const uint8_t **texts; /* By number. Each word ends with an underscore. */
	uint32_t count;
	uint32_t *slots, slot_count; /* A hash table of numbers plus one, while names are added. */
};

/* The first words of a name, against which the next is coded. It is zeroed before the first. */
struct kernel_prefix {
	uint32_t words[7], count;
};

/* Writes the code for `name`, and returns its end. */
uint8_t *kernel_words_put(struct kernel_words *words, uint8_t *out, struct kernel_prefix *prefix,
			  struct wire_bytes name);

/* Frees what only kernel_words_put() needs. It may not be called again. */
void kernel_words_seal(struct kernel_words *words);

/* Decodes the name at `index` in a run of codes, and returns its length. */
size_t kernel_words_get(const struct kernel_words *words, const uint8_t *codes, size_t index,
			uint8_t name[KERNEL_MAX_NAME + 1]);

void kernel_words_deinit(struct kernel_words *words);
