#include "heap/unwind.h"

#include "heap/code_addresses.h"
#include "heap/stack_probe.h"

/* Replaces whatever alloca took, so that different sizes share one stack. If the host does not
 * unwind that frame by its frame pointer, it lands in this gap and finds no word, so it names no
 * caller. */
#define ALLOCA_GAP 0x10000

HOT void unwind_keep(struct unwind *unwind, uintptr_t address, enum word_kind kind, uintptr_t what)
{
	struct captured_word *at = unwind->next++;

	/* Insert in order, since a saved register is seen to be a frame pointer only in a later
	 * frame. */
	for (; at > unwind->first && (intptr_t)(at[-1].address - address) > 0; at--)
		*at = at[-1];
	*at = (struct captured_word){ address, kind, (uint32_t)what };
}

void unwind_keep_pointer(struct unwind *unwind, struct pointer *pointer)
{
	if (!pointer->slot)
		return;
	replays_note_word(pointer->address, pointer->value);
	unwind_keep(unwind, pointer->slot, WORD_POINTER,
		    pointer->value + unwind->shift - pointer->slot);
	pointer->slot = 0;
}

COLD bool unwind_probe(struct unwind *unwind, uintptr_t address)
{
	if (!unwind->top && address - unwind->sp > STACK_CAPTURE_SCAN_BYTES)
		return false;

	const uintptr_t end = stack_probe(unwind->first_sp, unwind->top, address);

	if (!end) {
		replays_give_up();
		return false;
	}
	unwind->readable = page_of(address);
	unwind->readable_end = end;
	replays_note_probe(unwind->readable, end);
	return true;
}

static INLINE bool is_slot(struct unwind *unwind, uintptr_t address)
{
	return address >= unwind->sp && address <= unwind->top - 1 && address % WORD == 0 &&
	       unwind_can_read(unwind, address);
}

/* The number of the code address that the word returns to, or 0 if it is no return address. */
static HOT uint32_t caller_at(struct unwind *unwind, uintptr_t address)
{
	if (!is_slot(unwind, address))
		return 0;

	const uintptr_t word = *(const uintptr_t *)address, pc = word & unwind->code_mask;
	uint32_t code = code_addresses_recall(pc);

	replays_note_word(address, word);
	if (code && code_addresses_get(code)->frame.call_size)
		return code;
	code = code_addresses_intern_return(pc, unwind->code);
	return code && code_addresses_get(code)->frame.call_size ? code : 0;
}

static bool hop(struct unwind *unwind)
{
	const struct frame frame = code_addresses_get(unwind->code)->frame;
	struct pointer *base = frame.base == FRAME_NO_BASE ? NULL : &unwind->fp[frame.base];
	uintptr_t top = unwind->sp + frame.size,
		  by_base = base ? base->value + (uintptr_t)frame.above_fp : 0;
	uint32_t caller = 0;

	if (!frame.lr)
		return false;
	/* In any other frame, a base that leads elsewhere is no frame pointer, and may hold data.
	 */
	if (base && frame.grows) {
		replays_note_word(base->address, base->value);
		caller = by_base > top ? caller_at(unwind, by_base - frame.lr) : 0;
	}
	if (caller) {
		if (frame.is_measured)
			unwind->shift += ALLOCA_GAP - (by_base - top);
		top = by_base;
	} else if (!(caller = caller_at(unwind, top - frame.lr))) {
		return false;
	}
	if (base && top == by_base)
		unwind_keep_pointer(unwind, base);
	unwind_keep(unwind, top - frame.lr + unwind->shift, WORD_RETURN, caller);
	for (int i = 0; i < 2; i++) {
		const uintptr_t at = top - frame.fp[i];

		if (frame.fp[i] && is_slot(unwind, at))
			unwind->fp[i] =
				(struct pointer){ *(const uintptr_t *)at, at, at + unwind->shift };
	}
	unwind->sp = top;
	unwind->code = caller;
	return true;
}

HOT void unwind_frames(struct unwind *unwind)
{
	while (!unwind_is_full(unwind) && hop(unwind))
		;
}
