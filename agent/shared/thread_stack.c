#include "shared/thread_stack.h"

#include <elf.h>
#include <signal.h>

#include "shared/stack_coding.h"
#include "shared/stack_extent.h"

#define HISTORY_ROOM (STACK_CODING_HISTORY * sizeof(struct stack_token))
/* Beyond a stack that lies in the heap, there may be any number of pointers to code. */
#define MOST_BYTES_OF_INNER_STACK 4096
/* A store can lie this far below sp, as on x86-64, or before sp is moved, as by a stack probe. */
#define LOWEST_STORE (9u << 10)
#define LARGE_STACK (512u << 10)
#define LEAST_FRAME 256
/* The register for a system call's result has this DWARF number on every processor. */
#define CALL_RESULT 0
/* ARM's condition flags, Thumb state and mode. */
#define ARM_STATUS_BITS 0xf000003f

_Static_assert(SAMPLE_ALL_OF_STACK >= 1 << 7 && SAMPLE_NOT_BY_RETURN < 1 << 14,
	       "the flags always take two bytes, so they can be written again");

struct sifting {
	struct stack_reader reader;
	struct stack_extent extent;
	struct stack_coder coder;
	board_word code_mask;
};

/* Pointer authentication codes lie above the highest bit of any address in the process. */
static board_word code_mask_of(struct process_view *view)
{
	struct memory_region region;
	board_word mask = ~(board_word)0;

	if (view->machine == EM_AARCH64)
		for (mask >>= 8; mask > UINT32_MAX && !view->find_region(view, mask / 2, &region);)
			mask >>= 1;
	return mask;
}

/* qemu's page for signal handlers to return to can begin just where the stack ends. */
static bool is_in_stack(const struct sifting *sifting, board_word value)
{
	struct process_view *view = sifting->reader.view;

	for (size_t i = 0; i < sifting->extent.count; i++) {
		const struct stack_piece *piece = &sifting->extent.pieces[i];

		if (value >= piece->sp && value <= piece->end)
			return value < piece->end || !view->is_code(view, value);
	}
	return false;
}

static bool is_code(const struct sifting *sifting, board_word *value)
{
	*value &= sifting->code_mask;
	return *value && sifting->reader.view->is_code(sifting->reader.view, *value);
}

static bool is_same_pc(const struct sifting *sifting, board_word value, board_word pc)
{
	/* A jump on ARM drops the Thumb bit, and may drop the next one. */
	const board_word ignored = sifting->reader.view->machine == EM_ARM ? 3 : 0;

	return (value | ignored) == (pc | ignored);
}

/* A register that holds a pc that is in no code shows how the thread has got there. */
static void sift_registers(const struct sifting *sifting, struct snapshot *snapshot, bool is_wild)
{
	for (unsigned i = 0; i < SNAPSHOT_REGISTERS; i++) {
		board_word *value = &snapshot->registers[i];

		/* A result of 0 is what tells a new thread from the one that has made it. */
		if (i == CALL_RESULT && snapshot->system_call && !*value)
			continue;
		if (snapshot->known >> i & 1 && !is_in_stack(sifting, *value) &&
		    !(is_wild && is_same_pc(sifting, *value, snapshot->pc)) &&
		    !is_code(sifting, value))
			snapshot->known &= ~(1u << i);
	}
}

/* A signal frame's registers are sifted as a thread's are. */
struct interruption {
	board_word pc_at, pc;
};

static bool is_interrupted_state(const struct sifting *sifting, const struct interruption *last,
				 struct stack_word *word)
{
	if (word->address <= last->pc_at)
		return is_same_pc(sifting, word->value, last->pc);
	if (sifting->reader.view->machine != EM_ARM || word->address != last->pc_at + 4)
		return false;
	word->value &= ARM_STATUS_BITS;
	return true;
}

/* Returns the flag that says why it has stopped early, or 0. */
static uint32_t sift_piece(struct sifting *sifting, const struct stack_piece *piece)
{
	struct stack_reader *reader = &sifting->reader;
	const uint8_t *began = sifting->coder.out;
	struct interruption last = { 0 };
	struct signal_frame frame;

	for (board_word at = piece->start, value; at < piece->end; at += reader->view->word_size) {
		if (!stack_reader_word(reader, at, &value))
			return SAMPLE_UNREADABLE;
		if (at > last.pc_at && stack_reader_signal_frame(reader, at, value, &frame) &&
		    stack_reader_word(reader, frame.pc_at, &last.pc)) {
			board_word pc = last.pc;

			last.pc_at = frame.pc_at;
			is_code(sifting, &pc);
		}

		struct stack_word word = { at, value };
		const bool in_stack = is_in_stack(sifting, value);

		/* What a frame saves to find its caller's frame points further up the stack. */
		if (in_stack ? value <= at && !sifting->extent.has_switched
			     : !is_interrupted_state(sifting, &last, &word) &&
				       !is_code(sifting, &word.value))
			continue;
		if (!stack_coder_add(&sifting->coder, word, in_stack))
			return SAMPLE_CUT_WORDS;
		if (!piece->is_own && sifting->coder.out - began > MOST_BYTES_OF_INNER_STACK)
			return SAMPLE_CUT_BYTES;
	}
	return 0;
}

/* A return that has taken a pc from the stack leaves it just below sp. */
static bool is_below_sp(struct sifting *sifting, const struct snapshot *snapshot)
{
	const unsigned size = sifting->reader.view->word_size;
	board_word value;

	return !(snapshot->sp & (size - 1)) &&
	       stack_reader_word(&sifting->reader, snapshot->sp - size, &value) &&
	       is_same_pc(sifting, value, snapshot->pc);
}

static uint8_t *put_snapshot(struct sifting *sifting, struct snapshot *snapshot, uint8_t *out,
			     uint8_t *end)
{
	const struct stack_extent *extent = &sifting->extent;
	struct process_view *view = sifting->reader.view;
	const struct snapshot_basis basis = {
		.stack_top = extent->count ? extent->pieces[extent->count - 1].end : 0,
		.word_size = view->word_size
	};

	view->may_need_vdso = true;

	const bool is_wild = !view->is_code(view, snapshot->pc);

	view->may_need_vdso = extent->may_have_signal_frame;
	snapshot->context = 0;
	snapshot->flags |= SAMPLE_ALL_OF_STACK | SAMPLE_FRESH;
	if (!extent->count)
		snapshot->flags |= SAMPLE_UNREADABLE;
	else if (!extent->region.end)
		snapshot->flags |= SAMPLE_OTHER_STACK;
	if (is_wild && !is_below_sp(sifting, snapshot))
		snapshot->flags |= SAMPLE_NOT_BY_RETURN;
	sift_registers(sifting, snapshot, is_wild);
	stack_coder_begin(&sifting->coder,
			  snapshot_put(out, snapshot, (struct stack_words){ 0 }, &basis), end,
			  (struct stack_token *)(void *)(sifting->reader.room + STACK_READER_ROOM),
			  snapshot, view->word_size, extent->pieces->start);
	for (size_t i = 0; i < extent->count; i++)
		snapshot->flags |= sift_piece(sifting, &extent->pieces[i]);
	wire_put(out, snapshot->flags);
	return stack_coder_end(&sifting->coder);
}

bool thread_stack_write(struct journal_writer *writer, struct process_view *view,
			struct thread_stack *stack)
{
	struct snapshot *snapshot = stack->sample.snapshot;
	struct sifting sifting = { .reader = { .view = view, .room = stack->room },
				   .code_mask = code_mask_of(view) };
	uint8_t *payload = stack->room + STACK_READER_ROOM + HISTORY_ROOM;
	uint8_t *end = journal_start_sample(writer, &stack->sample, payload);

	if (snapshot) {
		stack_extent_find(&sifting.reader, snapshot->sp, &sifting.extent);
		end = put_snapshot(&sifting, snapshot, end, stack->room + stack->room_size);
	}
	stack->region = sifting.extent.region;
	return journal_write(writer, RECORD_SAMPLE, stack->sample.process, payload, end);
}

void thread_stack_note_overflow(struct process_view *view, const struct snapshot *thread,
				uint32_t pid, struct stop_record *stop)
{
	struct memory_region stack;
	board_word address = (board_word)stop->address;
	bool is_own;

	if (stop->signal != SIGSEGV || stop->flags & STOP_HAS_SENDER ||
	    !stack_region_find(view, thread->sp, &stack, &is_own) || !is_own)
		return;
	/* With no fault address, only a stack that has no room for another frame shows it. The
	 * first thread's grows, so it must also be large. */
	if (!(stop->flags & STOP_HAS_ADDRESS))
		address = thread->sp - (thread->tid != pid || stack.end - stack.start >= LARGE_STACK
						? LEAST_FRAME
						: 0);
	if (address < stack.start &&
	    (address >= thread->sp || thread->sp - address <= LOWEST_STORE))
		stop->flags |= STOP_AT_STACK_END;
}
