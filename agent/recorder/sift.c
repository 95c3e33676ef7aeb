#include "recorder/sift.h"

#include "recorder/code_index.h"
#include "recorder/family.h"
#include "recorder/identify.h"
#include "recorder/module_writer.h"

/* Pointers into a stack are looked for this far above sp, in entries of the index. */
#define MOST_STACK_ENTRIES 64
/* The register for a system call's result has this DWARF number on every processor. */
#define CALL_RESULT 0

struct sifting {
	const struct sieve *sieve;
	struct process *process;
	const uint8_t *index; /* Its entries for the stack are not 0 either. */
	uint64_t pc;
	uint64_t sp, span;  /* Values from sp to sp + span point into the stack. */
	uint64_t code_mask; /* It takes off a pointer authentication code. */
	struct stack_word *out, *out_end;
};

static __attribute__((noinline)) bool is_code(const struct sifting *sifting, uint64_t address)
{
	struct code_mapping *mapping = process_mapping_at(sifting->process, address);

	/* The loader keeps pointers to ELF headers, whose files need no record for that. */
	if (mapping && address == mapping->start && !mapping->offset &&
	    *mapping->file->path == '/' && address != sifting->pc)
		return false;
	if (!mapping || mapping->is_recorded)
		return mapping;
	if (!mapping->is_identified)
		identify_mapping(sifting->process, mapping);
	if (address >= mapping->end)
		return false;
	module_write(sifting->sieve->writer, sifting->process, mapping);
	return true;
}

static __attribute__((noinline)) bool is_kept(const struct sifting *sifting, uint64_t *value)
{
	if (*value - sifting->sp <= sifting->span)
		return true;
	*value &= sifting->code_mask;
	return is_code(sifting, *value);
}

/* False once there is no room. */
static bool offer_word(struct sifting *sifting, uint64_t address, uint64_t value)
{
	/* What a frame saves to find its caller's frame points further up the stack. */
	if ((value >= sifting->sp && value <= address) || !is_kept(sifting, &value))
		return true;
	if (sifting->out == sifting->out_end)
		return false;
	*sifting->out++ = (struct stack_word){ address, value };
	return true;
}

static inline uint8_t entry_for(const uint8_t *index, uint32_t low_bits)
{
	return index[low_bits >> CODE_INDEX_SHIFT];
}

/* Like is_code, with no search for the usual words. */
static inline bool is_narrow_code(const struct sifting *sifting, const struct code_mapping *mapping,
				  uint32_t value)
{
	if (value > (uint32_t)mapping->start && value < (uint32_t)mapping->end &&
	    mapping->is_recorded)
		return true;
	if (value < (uint32_t)mapping->start)
		return false;

	const struct code_mapping *end =
		sifting->process->mappings + sifting->process->mapping_count;

	while (value >= (uint32_t)mapping->end)
		if (++mapping == end || value < (uint32_t)mapping->start)
			return false;
	return (value > (uint32_t)mapping->start && mapping->is_recorded) ||
	       is_code(sifting, value);
}

/* Passes over data, eight words at a time. It stops at a word that may be an address, or before
 * `limit`, which must be eight words from the end. */
static inline const uint32_t *skip_data(const uint8_t *index, const uint32_t *at, uintptr_t limit)
{
#define STOP_AT(i)                                                                                 \
	if (entry_for(index, at[i]))                                                               \
	return at + (i)
	for (; (uintptr_t)at < limit; at += 8) {
		STOP_AT(0);
		STOP_AT(1);
		STOP_AT(2);
		STOP_AT(3);
		STOP_AT(4);
		STOP_AT(5);
		STOP_AT(6);
		STOP_AT(7);
	}
	return at;
}

/* It does what offer_word does. Most of the recorder's time is spent here. */
static __attribute__((noinline)) bool sift_narrow(struct sifting *sifting, const uint32_t *words,
						  size_t count, uint64_t address)
{
	const uint8_t *index = sifting->index;
	const uint32_t sp = (uint32_t)sifting->sp, span = (uint32_t)sifting->span;
	const uint32_t shift = (uint32_t)address - (uint32_t)(uintptr_t)words;
	const struct code_mapping *mappings = sifting->process->mappings;

	for (const uint32_t *at = words, *end = words + count; at != end; at++) {
		at = skip_data(index, at, (uintptr_t)end - 8 * sizeof(*end));

		const uint32_t value = *at, entry = entry_for(index, value);

		if (!entry)
			continue;

		const uint32_t place = (uint32_t)(uintptr_t)at + shift;

		if (value - sp <= span ? value <= place
		    : entry == CODE_INDEX_ANY
			    ? !is_code(sifting, value)
			    : !is_narrow_code(sifting, &mappings[entry - 1], value))
			continue;
		if (sifting->out == sifting->out_end)
			return false;
		*sifting->out++ = (struct stack_word){ place, value };
	}
	return true;
}

static bool sift_wide(struct sifting *sifting, const uint64_t *words, size_t count,
		      uint64_t address)
{
	const uint8_t *index = sifting->index;

	for (size_t i = 0; i < count; i++)
		if (entry_for(index, (uint32_t)words[i]) && words[i] >= SYS_PAGE &&
		    !offer_word(sifting, address + i * sizeof(*words), words[i]))
			return false;
	return true;
}

static void sift_stack(struct sifting *sifting, struct user_state *user)
{
	uint64_t address = sifting->sp;

	for (size_t i = 0; i < 2 && user->stack[i].size && !(address & (user->word_size - 1));
	     i++) {
		const void *words = user->stack[i].data;
		const size_t size = user->stack[i].size;

		if (!(user->word_size == 8 ? sift_wide(sifting, words, size / 8, address)
					   : sift_narrow(sifting, words, size / 4, address))) {
			user->snapshot.flags |= SAMPLE_CUT_WORDS;
			return;
		}
		address += size;
	}
}

/* The stack borrows the entries of the index that have no code. */
static void sift_with_index(struct sifting *sifting, struct user_state *user)
{
	const uint64_t first = sifting->sp >> CODE_INDEX_SHIFT;
	const uint64_t more = ((sifting->sp + sifting->span) >> CODE_INDEX_SHIFT) - first;
	const size_t count = more < MOST_STACK_ENTRIES ? (size_t)more + 1 : MOST_STACK_ENTRIES;
	uint8_t *index = code_index_of(sifting->process), saved[MOST_STACK_ENTRIES];

	for (size_t i = 0; i < count; i++) {
		uint8_t *entry = &index[(first + i) % CODE_INDEX_SIZE];

		saved[i] = *entry;
		*entry = saved[i] ?: CODE_INDEX_ANY;
	}
	sifting->index = index;
	sift_stack(sifting, user);
	for (size_t i = 0; i < count; i++)
		index[(first + i) % CODE_INDEX_SIZE] = saved[i];
}

/* The code lies above the highest bit that any address can have, and the kernel maps the vdso or
 * the stack near the top. */
uint64_t sift_code_mask(const struct taken_sample *sample)
{
	const struct process *process = sample->process;
	const size_t count = process->mapping_count;

	if (sample->user.word_size != 8 || !family.signs_returns || !count)
		return UINT64_MAX;
	return UINT64_MAX >>
	       __builtin_clzll(process->mappings[count - 1].start | sample->user.snapshot.sp | 1);
}

/* In the kernel, a result of 0 is what tells a new thread from the one that has made it. */
static void sift_registers(const struct sifting *sifting, struct taken_sample *sample)
{
	struct snapshot *snapshot = &sample->user.snapshot;
	const bool zero_result = sample->kernel_depth && !snapshot->registers[CALL_RESULT];

	for (unsigned i = 0; i < SNAPSHOT_REGISTERS; i++)
		if (snapshot->known >> i & 1 && !(i == CALL_RESULT && zero_result) &&
		    !is_kept(sifting, &snapshot->registers[i]))
			snapshot->known &= ~(1u << i);
}

struct stack_words sift(const struct sieve *sieve, struct taken_sample *sample, uint64_t top)
{
	struct user_state *user = &sample->user;
	struct snapshot *snapshot = &user->snapshot;
	struct sifting sifting = { .sieve = sieve,
				   .process = sample->process,
				   .pc = snapshot->pc,
				   .sp = snapshot->sp,
				   .span = top - snapshot->sp,
				   .code_mask = sift_code_mask(sample),
				   .out = sieve->words,
				   .out_end = sieve->words + sieve->capacity };

	if (!is_code(&sifting, snapshot->pc))
		snapshot->flags |= SAMPLE_UNPLACED;
	sift_registers(&sifting, sample);
	sift_with_index(&sifting, user);
	return (struct stack_words){ sieve->words, (size_t)(sifting.out - sieve->words) };
}
