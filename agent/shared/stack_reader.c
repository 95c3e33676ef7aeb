#include "shared/stack_reader.h"

#include <elf.h>

/* A frame with all of a processor's vector registers is smaller than this. */
#define LARGEST_FRAME 16384
/* ARM's uc_flags in a frame with no siginfo_t. Such a frame has no uc_stack either. */
#define ARM_PLAIN_FRAME 0x5ac3c35a
#define ARM_FRAME_SIZE 1024
#define ARM_USER_MODE 0x10
#define SIGINFO_SIZE 128
#define HIGHEST_SIGNAL 64
#define STACK_DISABLED 2

/* Offsets in a ucontext_t, and a field that always holds the same value. */
static const struct layout {
	uint16_t machine, alignment, sp_at, pc_at, mark_at;
	uint32_t mark_mask, mark;
} layouts[] = {
	{ EM_ARM, 8, 84, 92, 96, 0x1f, ARM_USER_MODE },
	{ EM_AARCH64, 16, 432, 440, 464, UINT32_MAX, 0x46508001 }, /* FPSIMD_MAGIC */
	{ EM_X86_64, 16, 160, 168, 184, 0xffff, 0x33 },            /* The code segment */
};

bool stack_reader_word(struct stack_reader *reader, board_word address, board_word *value)
{
	const size_t offset = address % STACK_READER_BLOCK;
	const size_t slot = address / STACK_READER_BLOCK % 2;
	const board_word end = address - offset + STACK_READER_BLOCK;
	uint8_t *block = reader->room + slot * STACK_READER_BLOCK;

	if (reader->held[slot].end != end) {
		reader->held[slot].end = end;
		reader->held[slot].size = reader->view->read(reader->view, address - offset, block,
							     STACK_READER_BLOCK);
	}
	if (offset + reader->view->word_size > reader->held[slot].size)
		return false;

	const void *at = block + offset;

	*value = reader->view->word_size == 8 ? (board_word) * (const uint64_t *)at
					      : *(const uint32_t *)at;
	return true;
}

static board_word word_or_zero(struct stack_reader *reader, board_word address)
{
	board_word value;

	return stack_reader_word(reader, address, &value) ? value : 0;
}

bool stack_reader_signal_frame(struct stack_reader *reader, board_word address,
			       board_word first_word, struct signal_frame *frame)
{
	const unsigned machine = reader->view->machine;
	const board_word word = reader->view->word_size;
	const struct layout *layout = &layouts[machine == EM_ARM       ? 0
					       : machine == EM_AARCH64 ? 1
								       : 2];
	const bool is_plain = machine == EM_ARM && first_word == ARM_PLAIN_FRAME;

	if ((!is_plain && first_word > (machine == EM_X86_64 ? 7u : 0u)) ||
	    address & (layout->alignment - 1u) ||
	    (word_or_zero(reader, address + layout->mark_at) & layout->mark_mask) != layout->mark)
		return false;
	if (!is_plain && word_or_zero(reader, address + word))
		return false;
	*frame = (struct signal_frame){ .sp = word_or_zero(reader, address + layout->sp_at),
					.pc_at = address + layout->pc_at };
	if (is_plain) {
		if (frame->sp - address > ARM_FRAME_SIZE)
			frame->stack_end = address + ARM_FRAME_SIZE;
		return true;
	}

	const board_word start = word_or_zero(reader, address + 2 * word);
	const board_word size = word_or_zero(reader, address + 4 * word);

	if (address - start < size && size - (address - start) <= LARGEST_FRAME &&
	    frame->sp - start >= size) {
		frame->stack_start = start;
		frame->stack_end = start + size;
		return true;
	}
	/* ARM's mark has too few bits to go by, so a siginfo_t or a disabled uc_stack must be there
	 * too. */
	return frame->sp - address <= LARGEST_FRAME &&
	       (machine != EM_ARM ||
		(!start && word_or_zero(reader, address + 3 * word) == STACK_DISABLED) ||
		word_or_zero(reader, address - SIGINFO_SIZE) - 1 < HIGHEST_SIGNAL);
}
