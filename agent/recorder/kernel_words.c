/* A code is the number 8n + s, where s words are shared, followed by the numbers of n more. */
#include "recorder/kernel_words.h"

#include "runtime/allocate.h"

#define SLAB_BYTES ((64u << 10) - 64) /* With the allocator's header, it fills whole pages. */
#define FIRST_SLOTS 1024
#define MOST_SHARED 7

void kernel_arena_reserve(struct kernel_arena *arena, size_t size, size_t alignment)
{
	if ((size_t)(arena->end - arena->next) < size + alignment) {
		void **slab = allocate(SLAB_BYTES);

		*slab = arena->slabs;
		*arena = (struct kernel_arena){ slab, (uint8_t *)(slab + 1),
						(uint8_t *)slab + SLAB_BYTES };
	}
	arena->next += -(uintptr_t)arena->next & (alignment - 1);
}

void kernel_arena_deinit(struct kernel_arena *arena)
{
	for (void **slab = arena->slabs, **next; slab; slab = next) {
		next = *slab;
		release(slab);
	}
	*arena = (struct kernel_arena){ 0 };
}

/* The slot that has the word at `text`, or the free one where it belongs. */
static uint32_t *slot_of(const struct kernel_words *words, const uint8_t *text)
{
	uint32_t hash = 0;

	for (const uint8_t *at = text; *at != '_'; at++)
		hash = (hash + *at) * 0x9e3779b1u;
	for (hash >>= 8;; hash++) {
		uint32_t *slot = &words->slots[hash & (words->slot_count - 1)];

		if (!*slot)
			return slot;
		for (const uint8_t *a = words->texts[*slot - 1], *b = text; *a == *b; a++, b++)
			if (*a == '_')
				return slot;
	}
}

static void grow(struct kernel_words *words)
{
	release(words->slots);
	words->slot_count = words->slot_count ? 2 * words->slot_count : FIRST_SLOTS;
	words->texts = reallocate(words->texts, words->slot_count / 4 * 3, sizeof(*words->texts));
	words->slots = allocate(words->slot_count * sizeof(*words->slots));
	for (uint32_t i = 0; i < words->count; i++)
		*slot_of(words, words->texts[i]) = i + 1;
}

/* `size` includes the underscore. */
static uint32_t number_of(struct kernel_words *words, const uint8_t *text, size_t size)
{
	if (words->count == words->slot_count / 4 * 3)
		grow(words);

	uint32_t *slot = slot_of(words, text);

	if (!*slot) {
		kernel_arena_reserve(&words->arena, size, 1);
		words->texts[words->count] = __builtin_memcpy(words->arena.next, text, size);
		words->arena.next += size;
		*slot = ++words->count;
	}
	return *slot - 1;
}

uint8_t *kernel_words_put(struct kernel_words *words, uint8_t *out, struct kernel_prefix *prefix,
			  struct wire_bytes name)
{
	uint8_t text[KERNEL_MAX_NAME + 1];
	uint32_t numbers[KERNEL_MAX_NAME + 1], count = 0, shared = 0;

	for (size_t at = 0, start = 0; at <= name.size; at++) {
		text[at] = at < name.size ? name.data[at] : '_';
		if (text[at] != '_')
			continue;
		numbers[count++] = number_of(words, text + start, at + 1 - start);
		start = at + 1;
	}
	while (shared < prefix->count && shared < count && numbers[shared] == prefix->words[shared])
		shared++;
	out = wire_put(out, (count - shared) * (MOST_SHARED + 1) + shared);
	for (uint32_t i = shared; i < count; i++) {
		out = wire_put(out, numbers[i]);
		if (i < MOST_SHARED)
			prefix->words[i] = numbers[i];
	}
	prefix->count = count < MOST_SHARED ? count : MOST_SHARED;
	return out;
}

void kernel_words_seal(struct kernel_words *words)
{
	release(words->slots);
	words->slots = NULL;
}

size_t kernel_words_get(const struct kernel_words *words, const uint8_t *codes, size_t index,
			uint8_t name[KERNEL_MAX_NAME + 1])
{
	uint32_t numbers[KERNEL_MAX_NAME + 1];
	size_t count = 0, length = 0;

	for (size_t i = 0; i <= index; i++) {
		struct wire_in in = { codes, codes + KERNEL_WORDS_MAX_CODE, false };
		const size_t head = (size_t)wire_get(&in);

		count = head % (MOST_SHARED + 1);
		for (size_t left = head / (MOST_SHARED + 1); left; left--)
			numbers[count++] = (uint32_t)wire_get(&in);
		codes = in.at;
	}
	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript) */
		const uint8_t *text = words->texts[numbers[i]];

		do
			name[length++] = *text;
		while (*text++ != '_');
	}
	return length - 1;
}

void kernel_words_deinit(struct kernel_words *words)
{
	kernel_arena_deinit(&words->arena);
	release(words->texts);
	release(words->slots);
	*words = (struct kernel_words){ 0 };
}
