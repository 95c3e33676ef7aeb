#include "recorder/sift.h"

#include "recorder/family.h"
#include "recorder/identify.h"
#include "recorder/module_writer.h"
#include "runtime/allocate.h"

/* The filter has a bit for each MiB, and wraps at 4 GiB. Few words of data pass it. */
#define FILTER_SHIFT 20
#define FILTER_BITS 4096
/* The register for a system call's result has this DWARF number on every processor. */
#define CALL_RESULT 0

struct sifting {
	const struct sieve *sieve;
	struct process *process;
	uint64_t pc;
	uint64_t sp, span;  /* Values from sp to sp + span point into the stack. */
	uint64_t code_mask; /* It takes off a pointer authentication code. */
	struct stack_word *out, *out_end;
};

static inline bool may_be_code(const uint32_t *filter, uint32_t low_bits)
{
	const uint32_t bit = low_bits >> FILTER_SHIFT;

	return filter[bit / 32] >> bit % 32 & 1;
}

static __attribute__((cold)) void make_filter(struct process *process)
{
	process->code_filter = allocate(FILTER_BITS / 8);
	for (size_t i = 0; i < process->mapping_count; i++) {
		const uint64_t first = process->mappings[i].start >> FILTER_SHIFT;
		const uint64_t last = process->mappings[i].end >> FILTER_SHIFT;

		for (uint64_t at = first; at <= last && at - first < FILTER_BITS; at++)
			process->code_filter[at % FILTER_BITS / 32] |= 1u << at % 32;
	}
}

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

static bool sift_narrow(struct sifting *sifting, const uint32_t *words, size_t count,
			uint64_t address)
{
	const uint32_t *filter = sifting->process->code_filter;
	const uint32_t sp = (uint32_t)sifting->sp, span = (uint32_t)sifting->span;

	for (size_t i = 0; i < count; i++)
		if ((words[i] - sp <= span ||
		     (words[i] >= SYS_PAGE && may_be_code(filter, words[i]))) &&
		    !offer_word(sifting, address + i * sizeof(*words), words[i]))
			return false;
	return true;
}

static bool sift_wide(struct sifting *sifting, const uint64_t *words, size_t count,
		      uint64_t address)
{
	const uint32_t *filter = sifting->process->code_filter;

	for (size_t i = 0; i < count; i++)
		if ((words[i] - sifting->sp <= sifting->span ||
		     (words[i] >= SYS_PAGE && may_be_code(filter, (uint32_t)words[i]))) &&
		    !offer_word(sifting, address + i * sizeof(*words), words[i]))
			return false;
	return true;
}

/* The code lies above the highest bit that any address can have, and the kernel maps the vdso or
 * the stack near the top. */
static uint64_t code_mask_of(const struct taken_sample *sample)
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
				   .code_mask = code_mask_of(sample),
				   .out = sieve->words,
				   .out_end = sieve->words + sieve->capacity };
	uint64_t address = snapshot->sp;

	if (!sample->process->code_filter)
		make_filter(sample->process);
	if (!is_code(&sifting, snapshot->pc))
		snapshot->flags |= SAMPLE_UNPLACED;
	sift_registers(&sifting, sample);
	for (size_t i = 0; i < 2 && !(address & (user->word_size - 1)); i++) {
		const void *words = user->stack[i].data;
		const size_t size = user->stack[i].size;

		if (!(user->word_size == 8 ? sift_wide(&sifting, words, size / 8, address)
					   : sift_narrow(&sifting, words, size / 4, address))) {
			snapshot->flags |= SAMPLE_CUT_WORDS;
			break;
		}
		address += size;
	}
	return (struct stack_words){ sieve->words, (size_t)(sifting.out - sieve->words) };
}
