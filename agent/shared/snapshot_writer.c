/* snapshot_put: see snapshot.h. */
#include "shared/snapshot.h"
#include "shared/snapshot_tokens.h"

/* What the coding of a snapshot's words has reached. */
struct word_coder {
	uint8_t *out;
	struct word_history *history;
	size_t run_slot,
		run_count; /* A run of words in the history that has not been written yet. */
	board_word next, last_code, sp, stack_top;
	unsigned word_bits;
};

static uint8_t *put_token(uint8_t *out, enum token token, size_t number)
{
	return wire_put(out, (board_word)number << 2 | token);
}

static __attribute__((noinline)) void end_run(struct word_coder *coder)
{
	if (!coder->run_count)
		return;

	uint8_t *out = put_token(coder->out, TOKEN_RECALL,
				 (coder->run_count - 1) << HIGH_SLOT_BITS | coder->run_slot >> 8);

	*out = (uint8_t)coder->run_slot;
	coder->out = out + 1;
	coder->run_count = 0;
}

/* Adds a word to the history, and to a run if it can. False if it must be spelled out. */
static bool recall_word(struct word_coder *coder, struct history_entry entry)
{
	struct word_history *history = coder->history;
	uint16_t *place = word_history_place(history, entry);

	if (coder->run_count &&
	    word_history_holds(history, coder->run_slot + coder->run_count, entry)) {
		coder->run_count++;
	} else {
		if (coder->run_count)
			end_run(coder);
		coder->run_slot = *place;
		coder->run_count = word_history_holds(history, *place, entry);
	}
	*place = history->count % WORD_HISTORY_SLOTS;
	word_history_add(history, entry);
	return coder->run_count;
}

static __attribute__((noinline)) void put_new_word(struct word_coder *coder, board_word address,
						   board_word value)
{
	struct history_entry entry = {
		(address - coder->next) >> coder->word_bits << 2 | TOKEN_CODE, value
	};
	board_word base = coder->last_code;

	if (value < coder->sp || value > coder->stack_top) {
		coder->last_code = value;
	} else {
		entry = (struct history_entry){ entry.head | TOKEN_STACK, value - address };
		base = address;
	}
	if (!coder->history || !recall_word(coder, entry))
		coder->out =
			wire_put(wire_put(coder->out, entry.head), wire_difference(value, base));
}

static bool are_equal(const struct stack_word *a, const struct stack_word *b)
{
	return a->address == b->address && a->value == b->value;
}

static __attribute__((noinline)) uint8_t *put_words(uint8_t *out, const struct snapshot *snapshot,
						    struct stack_words words,
						    const struct snapshot_basis *basis)
{
	const struct stack_word *word = words.at, *const end = word + words.count;
	const struct stack_word *old = basis->previous.at, *const old_end =
								   old + basis->previous.count;
	struct word_coder coder = { .out = out,
				    .history = basis->history,
				    .run_slot = 0,
				    .run_count = 0,
				    .next = snapshot->sp,
				    .last_code = snapshot->pc,
				    .sp = snapshot->sp,
				    .stack_top = basis->stack_top,
				    .word_bits = basis->word_size == 8 ? 3 : 2 };

	for (; word < end; coder.next = word[-1].address + basis->word_size) {
		const struct stack_word *passed = old, *const first = word;

		while (old < old_end && old->address < word->address)
			old++;
		if (old == old_end || !are_equal(old, word)) {
			put_new_word(&coder, word->address, word->value);
			word++;
			continue;
		}
		end_run(&coder);
		while (passed < old && passed->address < coder.next)
			passed++;
		if (passed < old) {
			if (coder.history)
				*coder.out++ = 0;
			coder.out = put_token(coder.out, TOKEN_DROP, (size_t)(old - passed));
		}
		do
			old++, word++;
		while (word < end - basis->same_tail && old < old_end && are_equal(old, word));
		if (word >= end - basis->same_tail && end - word == old_end - old)
			word = end;
		coder.out = put_token(coder.out, TOKEN_KEEP, (size_t)(word - first));
	}
	end_run(&coder);
	return coder.out;
}

uint8_t *snapshot_put(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
		      const struct snapshot_basis *basis)
{
	out = wire_put(out, snapshot->flags);
	out = wire_put(out, snapshot->context << 4 | snapshot->condition);
	out = wire_put(out, snapshot->pc);
	out = wire_put(out, snapshot->sp);
	out = wire_put(out, snapshot->known);
	for (uint32_t left = snapshot->known; left; left &= left - 1) {
		const board_word value = snapshot->registers[__builtin_ctz(left)];
		const bool in_stack = value >= snapshot->sp && value <= basis->stack_top;

		out = wire_put_flagged(
			out, wire_difference(value, in_stack ? snapshot->sp : snapshot->pc),
			in_stack);
	}
	if (basis->same_tail && basis->same_tail == words.count &&
	    words.count == basis->previous.count)
		return put_token(out, TOKEN_KEEP, words.count);
	return put_words(out, snapshot, words, basis);
}
