#include "recorder/repeats.h"

#include "runtime/allocate.h"

#define PLACE_BITS 5
/* Callers whose frames have the same size share a pc and an sp. */
#define WAYS 4
#define MOST_WORDS 256
#define CUT_FLAGS (SAMPLE_CUT_WORDS | SAMPLE_UNPLACED)

struct earlier_stack {
	uint32_t journal, number, index_serial; /* Of its process, and so of its mappings. */
	uint32_t offered, known;                /* The registers before and after the sifting. */
	uint64_t pc, sp, top, code_mask;
	size_t copy_size;
	uint64_t registers[SNAPSHOT_REGISTERS];
	size_t count;
	struct stack_word words[];
};

static struct earlier_stack *earlier_stacks[1u << PLACE_BITS][WAYS];

static struct earlier_stack **place_of(const struct snapshot *snapshot)
{
	const uint32_t key = (uint32_t)snapshot->sp * 31 + (uint32_t)snapshot->pc;

	return earlier_stacks[key * 0x9e3779b1u >> (32 - PLACE_BITS)];
}

static size_t copy_size_of(const struct user_state *user)
{
	return user->stack[0].size + user->stack[1].size;
}

static bool has_same_words(const struct earlier_stack *earlier, const struct user_state *user)
{
	const size_t first_size = user->stack[0].size;
	const bool is_wide = user->word_size == 8;

	for (const struct stack_word *word = earlier->words; word < earlier->words + earlier->count;
	     word++) {
		const size_t offset = (size_t)word->address - (size_t)earlier->sp;
		const void *at = offset < first_size ? user->stack[0].data + offset
						     : user->stack[1].data + (offset - first_size);

		if (is_wide ? (*(const uint64_t *)at & earlier->code_mask) != word->value
			    : *(const uint32_t *)at != (uint32_t)word->value)
			return false;
	}
	return true;
}

static bool is_repeat(const struct earlier_stack *earlier, const struct taken_sample *sample,
		      uint64_t top)
{
	const struct snapshot *snapshot = &sample->user.snapshot;
	const struct process *process = sample->process;

	if (earlier->pc != snapshot->pc || earlier->sp != snapshot->sp || earlier->top != top ||
	    earlier->journal != process->journal || earlier->number != process->number ||
	    earlier->index_serial != process->index_serial ||
	    earlier->copy_size != copy_size_of(&sample->user) ||
	    earlier->offered != snapshot->known)
		return false;
	for (uint32_t left = earlier->known; left; left &= left - 1) {
		const int number = __builtin_ctz(left);

		if ((snapshot->registers[number] & earlier->code_mask) !=
		    earlier->registers[number])
			return false;
	}
	return has_same_words(earlier, &sample->user);
}

static struct earlier_stack *copy_of(const struct taken_sample *sample, struct stack_words words,
				     uint64_t top, uint32_t offered)
{
	const struct snapshot *snapshot = &sample->user.snapshot;
	struct earlier_stack *copy = allocate(sizeof(*copy) + words.count * sizeof(*words.at));

	copy->journal = sample->process->journal;
	copy->number = sample->process->number;
	copy->index_serial = sample->process->index_serial;
	copy->offered = offered;
	copy->known = snapshot->known;
	copy->pc = snapshot->pc;
	copy->sp = snapshot->sp;
	copy->top = top;
	copy->code_mask = sift_code_mask(sample);
	copy->copy_size = copy_size_of(&sample->user);
	copy->count = words.count;
	__builtin_memcpy(copy->registers, snapshot->registers, sizeof(copy->registers));
	__builtin_memcpy(copy->words, words.at, words.count * sizeof(*words.at));
	return copy;
}

struct stack_words sift_unless_repeated(const struct sieve *sieve, struct taken_sample *sample,
					uint64_t top)
{
	struct snapshot *snapshot = &sample->user.snapshot;
	struct earlier_stack **place = place_of(snapshot);
	const uint32_t offered = snapshot->known;

	for (size_t i = 0; i < WAYS; i++) {
		struct earlier_stack *earlier = place[i];

		if (!earlier || !is_repeat(earlier, sample, top))
			continue;
		place[i] = *place;
		*place = earlier;
		for (uint32_t left = snapshot->known = earlier->known; left; left &= left - 1)
			snapshot->registers[__builtin_ctz(left)] &= earlier->code_mask;
		return (struct stack_words){ earlier->words, earlier->count };
	}

	const struct stack_words words = sift(sieve, sample, top);

	if (words.count > MOST_WORDS || snapshot->flags & CUT_FLAGS || sieve->writer->full ||
	    !sample->process->index_serial)
		return words;
	release(place[WAYS - 1]);
	for (size_t i = WAYS - 1; i; i--)
		place[i] = place[i - 1];
	*place = copy_of(sample, words, top, offered);
	return words;
}
