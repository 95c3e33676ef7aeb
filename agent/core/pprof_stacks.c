#include "core/pprof_stacks.h"

#include <errno.h>

#include "core/call_tree.h"
#include "core/modules.h"
#include "core/walk.h"
#include "shared/instructions.h"
#include "shared/sample_record.h"

#define RULES 1024
#define MAX_GONE 64
#define REPEAT_BITS 8
#define REPEAT_BYTES 52
#define MAX_CALLERS (CALL_TREE_MAX_DEPTH - 1)

struct range {
	uintptr_t start, end;
};

struct frame {
	uintptr_t sp, pc;
	unsigned node;
};

/* A context's last sample. The outermost of its callers comes first. */
struct context {
	struct stack_words words;
	size_t count;
	uint32_t version; /* It rises whenever the same snapshot would give another stack. */
	struct frame callers[MAX_CALLERS];
};

/* A coded snapshot that left its context's words as they were, as those of a hot loop do. While
 * they stay so, the same bytes stand for the same stack. */
struct repeat {
	const struct context *context;
	uint32_t version;
	uint16_t size, leaf;
	uint8_t bytes[REPEAT_BYTES];
};

struct unwinder {
	struct walk walk;
	struct stack_words words; /* The current sample's. They are swapped with its context's. */
	const struct stack_word *last_read; /* One of them, or their end. */
	size_t max_words, gone_count;
	struct output *output;
	/* Code that the journal lists, but that is no longer loaded. */
	struct range gone[MAX_GONE];
	struct context contexts[OWN_CONTEXTS];
	struct repeat repeats[1 << REPEAT_BITS];
	struct walk_rule rules[RULES];
	struct word_history history;
	struct call_tree tree;
};

static bool is_in_gone(const struct unwinder *unwinder, uintptr_t pc)
{
	for (size_t i = 0; i < unwinder->gone_count; i++)
		if (pc >= unwinder->gone[i].start && pc < unwinder->gone[i].end)
			return true;
	return false;
}

static inline __attribute__((always_inline)) bool is_gone(const struct unwinder *unwinder,
							  uintptr_t pc)
{
	return unwinder->gone_count && is_in_gone(unwinder, pc);
}

static const struct loaded_elf *find_code(struct walk *walk, uintptr_t pc)
{
	const struct module *module = modules_find(modules_current(), pc);

	(void)walk;
	return module && module->is_elf ? &module->elf : NULL;
}

/* A walk goes up the stack, so each word lies near the last one. */
static uintptr_t read_stack(struct walk *walk, uintptr_t address)
{
	struct unwinder *unwinder = (struct unwinder *)walk;
	const struct stack_word *first = unwinder->words.at, *end = first + unwinder->words.count;
	const struct stack_word *word = unwinder->last_read;

	while (word > first && word[-1].address >= address)
		word--;
	while (word < end && word->address < address)
		word++;
	unwinder->last_read = word;
	return word < end && word->address == address ? word->value : 0;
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

	wire_get(payload); /* The process number. */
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
 * Returns the node of the leaf's caller. It stops at a frame that the last sample had too, if no
 * stack word above it has changed. The remaining callers are then the same as the last sample's.
 */
static unsigned unwind(struct unwinder *unwinder, const struct snapshot *snapshot,
		       uintptr_t same_from, struct context *context)
{
	struct frame found[MAX_CALLERS], *new = found, *const first = context->callers;
	struct frame *old = first + context->count, *out = first;
	struct walk_frame frame = walk_start(snapshot);
	unsigned node = CALL_TREE_ROOT;

	unwinder->last_read = unwinder->words.at;
	while (new < found + MAX_CALLERS && walk_step(&unwinder->walk, &frame) &&
	       !is_gone(unwinder, frame.pc)) {
		const uintptr_t pc = frame.pc & ~MACHINE_THUMB_BIT;

		if (frame.sp >= same_from) {
			while (old > first && old[-1].sp < frame.sp)
				old--;
			if (old > first && old[-1].sp == frame.sp && old[-1].pc == pc &&
			    (char *)old - (char *)first <=
				    (char *)(found + MAX_CALLERS) - (char *)new) {
				node = old[-1].node;
				out = old;
				break;
			}
		}
		new->sp = frame.sp;
		new ++->pc = pc;
	}
	for (; new > found; out++) {
		out->sp = (--new)->sp;
		out->pc = new->pc;
		out->node = node = call_tree_callee(&unwinder->tree, node, new->pc);
	}
	/* A stack that was cut at the limit would cut a shorter one too. */
	context->count = out < first + MAX_CALLERS ? (size_t)(out - first) : 0;
	return node;
}

static void forget_stacks(struct unwinder *unwinder)
{
	for (struct context *at = unwinder->contexts; at < unwinder->contexts + OWN_CONTEXTS;
	     at++) {
		at->count = 0;
		at->version++;
	}
}

/* Returns the node of the snapshot's leaf, or the root if it cannot be read. It fills `repeat`, if
 * the snapshot qualifies. */
static unsigned find_leaf(struct unwinder *unwinder, struct wire_in *in, struct repeat *repeat)
{
	const uint8_t *const bytes = in->at;
	struct call_tree *tree = &unwinder->tree;
	struct snapshot snapshot;
	uintptr_t same_from, pc = PPROF_UNPLACED_PC;
	unsigned node = CALL_TREE_ROOT;

	if (!sample_record_get_frame(in, walk_registers(), &snapshot) ||
	    snapshot.context >= OWN_CONTEXTS)
		return node;
	if (!call_tree_has_room(tree)) {
		call_tree_write(tree, unwinder->output);
		call_tree_empty(tree);
		forget_stacks(unwinder);
	}

	struct context *context = &unwinder->contexts[snapshot.context];

	if (snapshot.flags & SAMPLE_FRESH)
		context->words.count = context->count = 0;

	const struct snapshot_basis basis = { context->words, &unwinder->history, 0, 0,
					      sizeof(uintptr_t) };

	if (!snapshot_get_words(in, &snapshot, &basis, &unwinder->words, unwinder->max_words,
				&same_from))
		same_from = UINTPTR_MAX;
	if (snapshot.flags & SAMPLE_UNPLACED || is_gone(unwinder, snapshot.pc)) {
		context->count = 0;
	} else {
		pc = snapshot.pc;
		node = unwind(unwinder, &snapshot, same_from, context);
	}
	node = call_tree_callee(tree, node, pc);
	context->words = unwinder->words;
	unwinder->words = basis.previous;
	if (snapshot.flags & SAMPLE_FRESH || same_from != snapshot.sp ||
	    context->words.count != basis.previous.count) {
		context->version++;
	} else if (in->end - bytes <= REPEAT_BYTES) {
		repeat->context = context;
		repeat->version = context->version;
		repeat->leaf = (uint16_t)node;
		repeat->size = (uint16_t)(in->end - bytes);
		__builtin_memcpy(repeat->bytes, bytes, repeat->size);
	}
	return node;
}

static bool is_repeated(const struct repeat *repeat, const uint8_t *bytes, size_t size)
{
	if (repeat->size != size || repeat->version != repeat->context->version)
		return false;
	for (; size > 4; size -= 4)
		if (little32(bytes + size - 4) != little32(repeat->bytes + size - 4))
			return false;
	return little32(bytes) == little32(repeat->bytes);
}

static void take_sample(struct unwinder *unwinder, struct wire_in *in)
{
	const uint32_t weight = sample_record_get_weight(in);
	const size_t size = (size_t)(in->end - in->at);

	if (size < 4)
		return;

	/* The first bytes hold the context and the low bits of the pc, and the last ones lr. */
	const uint32_t hash = (little32(in->at) + little32(in->end - 4)) * 0x9e3779b1u;
	struct repeat *repeat = &unwinder->repeats[hash >> (32 - REPEAT_BITS)];
	const unsigned leaf =
		is_repeated(repeat, in->at, size) ? repeat->leaf : find_leaf(unwinder, in, repeat);

	unwinder->tree.nodes[leaf].weight += weight;
}

long pprof_stacks_write(const struct journal *journal, size_t max_words, struct patience *patience,
			struct output *output)
{
	size_t buffer_size = SNAPSHOT_MAX_SIZE(max_words) + 2 * JOURNAL_MAX_IMAGE;
	size_t words_size = (OWN_CONTEXTS + 1) * max_words * sizeof(struct stack_word);
	size_t size = sizeof(struct unwinder) + words_size + buffer_size;
	struct unwinder *unwinder = sys_allocate(size);
	struct journal_reader reader;
	struct wire_in payload;
	uint8_t type = 0, last = 0;
	bool has_time = true;

	if (!unwinder)
		return -ENOMEM;
	unwinder->walk =
		(struct walk){ modules_peek(), find_code, read_stack, unwinder->rules, RULES - 1 };
	unwinder->max_words = max_words;
	unwinder->output = output;
	unwinder->words.at = (struct stack_word *)(unwinder + 1);
	for (size_t i = 0; i < OWN_CONTEXTS; i++)
		unwinder->contexts[i].words.at = unwinder->words.at + (i + 1) * max_words;
	journal_reader_init(&reader, journal, (uint8_t *)(unwinder + 1) + words_size, buffer_size);
	for (; has_time && journal_read(&reader, &type, &payload); last = type) {
		if (type == RECORD_SAMPLE)
			take_sample(unwinder, &payload);
		if (type == RECORD_MODULE) {
			note_module(unwinder, &payload);
			forget_stacks(unwinder);
		}
		has_time = service_has_time(patience);
	}
	if (has_time)
		call_tree_finish(&unwinder->tree, output);
	sys_release(unwinder, size);
	return !has_time ? -ETIME : last == RECORD_END ? 0 : -EIO;
}
