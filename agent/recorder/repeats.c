#include "recorder/repeats.h"

#include "recorder/sift.h"
#include "runtime/allocate.h"

/* Callers whose frames have the same size share a pc and an sp, and so a group. */
#define WAYS 4
#define GROUPS (WAIT_REPEATS / WAYS)
#define MOST_WORDS 512
#define MOST_KERNEL_DEPTH 48
/* With one of these, the next sample may well be better. */
#define FLAWS (SAMPLE_CUT_WORDS | SAMPLE_UNPLACED)

/* What is compared of a sample before it is sifted. */
struct outline {
	uint64_t pc, sp, futex;
	uint32_t tid, flags, call, known, word_size;
	size_t copy_size, kernel_depth;
};

/* A 64-bit word takes two. */
struct half_word {
	uint32_t offset, value;
};

struct earlier_wait {
	struct outline outline;
	uint32_t journal, process, index_serial; /* The last stands for the process's mappings. */
	uint32_t known;
	uint64_t code_mask, span; /* Values from sp to sp + span point into the stack. */
	uint64_t registers[SNAPSHOT_REGISTERS], kernel_chain[MOST_KERNEL_DEPTH];
	struct half_word halves[]; /* The last has the offset UINT32_MAX. */
};

static struct slot {
	uint64_t number;
	struct earlier_wait *wait;
	uint32_t last_used;
} slots[WAIT_REPEATS];

static struct slot *prepared;
static struct outline prepared_outline;
static uint32_t uses;

static struct slot *group_of(const struct snapshot *snapshot)
{
	const uint32_t key = (uint32_t)snapshot->sp * 31 + (uint32_t)snapshot->pc;

	return &slots[(size_t)((key * 0x9e3779b1u >> 20) % GROUPS) * WAYS];
}

static struct outline outline_of(const struct taken_sample *sample)
{
	const struct user_state *user = &sample->user;
	const struct wait_facts *facts = sample->wait;

	return (struct outline){
		user->snapshot.pc,    user->snapshot.sp, facts->futex.address,
		sample->tid,          facts->flags,      facts->call,
		user->snapshot.known, user->word_size,   user->stack[0].size + user->stack[1].size,
		sample->kernel_depth
	};
}

static bool is_same_outline(const struct outline *a, const struct outline *b)
{
	return a->sp == b->sp && a->pc == b->pc && a->futex == b->futex && a->tid == b->tid &&
	       a->flags == b->flags && a->call == b->call && a->known == b->known &&
	       a->word_size == b->word_size && a->copy_size == b->copy_size &&
	       a->kernel_depth == b->kernel_depth;
}

static __attribute__((noinline)) bool is_data(const struct earlier_wait *earlier,
					      const struct taken_sample *sample, uint64_t value)
{
	return value - earlier->outline.sp > earlier->span &&
	       !process_mapping_at(sample->process, value & earlier->code_mask);
}

static __attribute__((noinline)) bool is_harmless(const struct earlier_wait *earlier,
						  const struct taken_sample *sample,
						  const struct half_word *half, uintptr_t base)
{
	if (sample->user.word_size == 4)
		return is_data(earlier, sample, *(const uint32_t *)(base + half->offset));
	half -= half->offset / 4 % 2;

	const uint64_t value = *(const uint64_t *)(base + half->offset);

	return (value & earlier->code_mask) == ((uint64_t)half[1].value << 32 | half->value) ||
	       is_data(earlier, sample, value);
}

static __attribute__((noinline)) bool has_same_words(const struct earlier_wait *earlier,
						     const struct taken_sample *sample)
{
	const struct half_word *half = earlier->halves;
	uint32_t end = 0;

	for (const struct wire_bytes *piece = sample->user.stack; half->offset != UINT32_MAX;
	     piece++) {
		const uintptr_t base = (uintptr_t)piece->data - end;

		for (end += (uint32_t)piece->size; half->offset < end; half++)
			if (*(const uint32_t *)(base + half->offset) != half->value &&
			    !is_harmless(earlier, sample, half, base))
				return false;
	}
	return true;
}

static bool is_repeat(const struct earlier_wait *earlier, const struct taken_sample *sample)
{
	const struct process *process = sample->process;
	const uint64_t *registers = sample->user.snapshot.registers;

	if (earlier->journal != process->journal || earlier->process != process->number ||
	    earlier->index_serial != process->index_serial)
		return false;
	for (size_t i = 0; i < sample->kernel_depth; i++)
		if (earlier->kernel_chain[i] != sample->kernel_chain[i])
			return false;
	for (uint32_t left = earlier->known; left; left &= left - 1) {
		const int number = __builtin_ctz(left);

		if ((registers[number] & earlier->code_mask) != earlier->registers[number] &&
		    !is_data(earlier, sample, registers[number]))
			return false;
	}
	return has_same_words(earlier, sample);
}

uint64_t repeats_find(const struct taken_sample *sample)
{
	const struct outline outline = outline_of(sample);

	for (struct slot *slot = group_of(&sample->user.snapshot), *end = slot + WAYS; slot < end;
	     slot++) {
		if (slot->wait && is_same_outline(&slot->wait->outline, &outline) &&
		    is_repeat(slot->wait, sample)) {
			slot->last_used = ++uses;
			return slot->number;
		}
	}
	return 0;
}

/* One that was read from /proc has other facts too, and is rare or stands for several waits. */
uint64_t repeats_prepare(const struct taken_sample *sample)
{
	struct slot *group = group_of(&sample->user.snapshot);

	if (!sample->kernel_depth || sample->kernel_depth > MOST_KERNEL_DEPTH)
		return 0;
	prepared = group;
	for (struct slot *slot = group + 1; slot < group + WAYS; slot++)
		if (uses - slot->last_used > uses - prepared->last_used)
			prepared = slot;
	release(prepared->wait);
	prepared->wait = NULL;
	prepared->last_used = ++uses;
	prepared_outline = outline_of(sample);
	return prepared->number = (prepared->number ?: (uint64_t)(prepared - slots)) + WAIT_REPEATS;
}

void repeats_keep(const struct taken_sample *sample, struct stack_words words, uint64_t top)
{
	const struct snapshot *snapshot = &sample->user.snapshot;
	const size_t halves_in_word = sample->user.word_size / 4;

	if (words.count > MOST_WORDS || snapshot->flags & FLAWS ||
	    (halves_in_word && !sample->process->index_serial))
		return;

	struct earlier_wait *wait = prepared->wait = allocate(
		sizeof(*wait) + (words.count * halves_in_word + 1) * sizeof(*wait->halves));

	struct half_word *half = wait->halves;

	wait->span = top - snapshot->sp;
	wait->outline = prepared_outline;
	wait->journal = sample->process->journal;
	wait->process = sample->process->number;
	wait->index_serial = sample->process->index_serial;
	wait->known = snapshot->known;
	wait->code_mask = sift_code_mask(sample);
	__builtin_memcpy(wait->registers, snapshot->registers, sizeof(wait->registers));
	__builtin_memcpy(wait->kernel_chain, sample->kernel_chain,
			 sample->kernel_depth * sizeof(*wait->kernel_chain));
	for (size_t i = 0; i < words.count; i++)
		for (size_t j = 0; j < halves_in_word; j++)
			*half++ = (struct half_word){ (uint32_t)(words.at[i].address -
								 snapshot->sp + 4 * j),
						      (uint32_t)(words.at[i].value >> 32 * j) };
	half->offset = UINT32_MAX;
}
