#include "core/pprof_stacks.h"

#include <errno.h>

#include "core/modules.h"
#include "core/service.h"
#include "core/walk.h"
#include "shared/sample_record.h"

#define RULES 1024
#define MAX_GONE 64

struct range {
	uintptr_t start, end;
};

/* A context's last sample. Its frames fill the end of the arrays, outermost last. */
struct context {
	struct stack_words words;
	size_t depth;
	uintptr_t sps[PPROF_STACKS_MAX_DEPTH], pcs[PPROF_STACKS_MAX_DEPTH];
};

struct unwinder {
	struct walk walk;
	struct stack_words words; /* The current sample's. They are swapped with its context's. */
	size_t max_words, gone_count;
	/* Code that the journal lists, but that is no longer loaded. */
	struct range gone[MAX_GONE];
	struct walk_rule rules[RULES];
	struct context contexts[OWN_CONTEXTS];
	struct word_history history;
};

static bool is_gone(const struct unwinder *unwinder, uintptr_t pc)
{
	for (size_t i = 0; i < unwinder->gone_count; i++)
		if (pc >= unwinder->gone[i].start && pc < unwinder->gone[i].end)
			return true;
	return false;
}

static const struct loaded_elf *find_code(struct walk *walk, uintptr_t pc)
{
	const struct module *module = modules_find(modules_current(), pc);

	(void)walk;
	return module && module->is_elf ? &module->elf : NULL;
}

static bool read_stack(struct walk *walk, uintptr_t address, uintptr_t *value)
{
	return stack_words_find(((struct unwinder *)walk)->words, address, value);
}

static bool is_live(const struct module_record *record)
{
	const struct module *live = modules_find(modules_current(), (uintptr_t)record->start);

	if (!live || live->start != record->start || live->offset != record->offset)
		return false;
	if (record->build_id.size)
		return live->elf.build_id_size == record->build_id.size &&
		       !__builtin_memcmp(live->build_id, record->build_id.data,
					 record->build_id.size);
	return !__builtin_memcmp(live->path, record->path.data, record->path.size);
}

static void note_module(struct unwinder *unwinder, struct wire_in *payload)
{
	struct module_record record;
	size_t kept = 0;

	if (!module_record_get(payload, &record))
		return;

	struct range range = { (uintptr_t)record.start, (uintptr_t)(record.start + record.size) };

	for (size_t i = 0; i < unwinder->gone_count; i++)
		if (unwinder->gone[i].start < range.start || unwinder->gone[i].end > range.end)
			unwinder->gone[kept++] = unwinder->gone[i];
	unwinder->gone_count = kept;
	if (is_live(&record))
		return;
	if (kept == MAX_GONE)
		unwinder->gone[kept - 1] = (struct range){ 0, UINTPTR_MAX };
	else
		unwinder->gone[unwinder->gone_count++] = range;
}

/*
 * Stops at a frame that the last sample had too, if no stack word above it has changed. The
 * remaining callers are then the same as the last sample's.
 */
static void unwind(struct unwinder *unwinder, const struct snapshot *snapshot, uintptr_t same_from,
		   struct context *context)
{
	uintptr_t sps[PPROF_STACKS_MAX_DEPTH], pcs[PPROF_STACKS_MAX_DEPTH];
	struct walk_frame frame = walk_start(snapshot);
	size_t depth = 1, old = PPROF_STACKS_MAX_DEPTH - context->depth + 1, shared = 0;
	bool is_known = !(snapshot->flags & SAMPLE_UNPLACED) && !is_gone(unwinder, frame.pc);

	sps[0] = frame.sp;
	pcs[0] = is_known ? snapshot->pc : PPROF_UNPLACED_PC;
	while (is_known && depth < PPROF_STACKS_MAX_DEPTH && walk_step(&unwinder->walk, &frame) &&
	       !is_gone(unwinder, frame.pc)) {
		uintptr_t pc = frame.pc & ~MACHINE_THUMB_BIT;

		while (old < PPROF_STACKS_MAX_DEPTH && context->sps[old] < frame.sp)
			old++;
		if (old < PPROF_STACKS_MAX_DEPTH && old >= depth && frame.sp >= same_from &&
		    context->sps[old] == frame.sp && context->pcs[old] == pc &&
		    context->depth < PPROF_STACKS_MAX_DEPTH) {
			shared = PPROF_STACKS_MAX_DEPTH - old;
			break;
		}
		sps[depth] = frame.sp;
		pcs[depth++] = pc;
	}
	context->depth = depth + shared;
	__builtin_memcpy(context->sps + PPROF_STACKS_MAX_DEPTH - context->depth, sps,
			 depth * sizeof(*sps));
	__builtin_memcpy(context->pcs + PPROF_STACKS_MAX_DEPTH - context->depth, pcs,
			 depth * sizeof(*pcs));
}

static bool take_sample(struct unwinder *unwinder, struct wire_in *payload, pprof_stacks_sink *sink,
			void *arg)
{
	struct sample_record sample;
	const struct snapshot *snapshot = &sample.snapshot;
	uintptr_t same_from;

	if (!sample_record_get(payload, &sample) || !sample.has_snapshot ||
	    snapshot->context >= OWN_CONTEXTS)
		return true;

	struct context *context = &unwinder->contexts[snapshot->context];
	struct stack_words previous = context->words;

	if (snapshot->flags & SAMPLE_FRESH)
		previous.count = context->depth = 0;

	const struct snapshot_basis basis = { previous, &unwinder->history, 0, 0,
					      sizeof(uintptr_t) };

	if (!snapshot_get_words(payload, snapshot, &basis, &unwinder->words, unwinder->max_words,
				&same_from))
		same_from = UINTPTR_MAX;
	unwind(unwinder, snapshot, same_from, context);
	context->words = unwinder->words;
	unwinder->words = previous;
	return sink((uint32_t)sample.weight, context->pcs + PPROF_STACKS_MAX_DEPTH - context->depth,
		    context->depth, arg);
}

long pprof_stacks_visit(const struct journal *journal, size_t max_words, pprof_stacks_sink *sink,
			void *arg)
{
	size_t buffer_size = SNAPSHOT_MAX_SIZE(max_words) + 2 * JOURNAL_MAX_IMAGE;
	size_t words_size = (OWN_CONTEXTS + 1) * max_words * sizeof(struct stack_word);
	size_t size = sizeof(struct unwinder) + words_size + buffer_size;
	struct unwinder *unwinder = sys_allocate(size);
	struct journal_reader reader;
	struct wire_in payload;
	uint8_t type = 0, last = 0;

	if (!unwinder)
		return -ENOMEM;
	unwinder->walk =
		(struct walk){ modules_peek(), find_code, read_stack, unwinder->rules, RULES - 1 };
	unwinder->max_words = max_words;
	unwinder->words.at = (struct stack_word *)(unwinder + 1);
	for (size_t i = 0; i < OWN_CONTEXTS; i++)
		unwinder->contexts[i].words.at = unwinder->words.at + (i + 1) * max_words;
	journal_reader_init(&reader, journal, (uint8_t *)(unwinder + 1) + words_size, buffer_size);
	for (; journal_read(&reader, &type, &payload); last = type) {
		wire_get(&payload); /* The process number. */
		if (type == RECORD_SAMPLE && !take_sample(unwinder, &payload, sink, arg)) {
			sys_release(unwinder, size);
			return -ETIME;
		}
		if (type == RECORD_MODULE)
			note_module(unwinder, &payload);
		service_progress();
	}
	sys_release(unwinder, size);
	return last == RECORD_END ? 0 : -EIO;
}
