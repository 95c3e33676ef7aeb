#include "shared/snapshot.h"

/* The low two bits of each token in the list of stack words. */
enum token {
	TOKEN_KEEP,
	TOKEN_DROP,
	TOKEN_CODE,
	TOKEN_STACK,
};

static uint8_t *put_token(uint8_t *out, enum token token, size_t number)
{
	return wire_put(out, (uint64_t)number << 2 | token);
}

static uint8_t *put_words(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
			  const struct snapshot_basis *basis)
{
	const struct stack_word *word = words.at, *end = word + words.count;
	const struct stack_word *old = basis->previous.at, *old_end = old + basis->previous.count;
	const size_t same_tail = basis->same_tail;
	const unsigned word_bits = basis->word_size == 8 ? 3 : 2;
	board_word next = snapshot->sp, last_code = snapshot->pc;

	while (word < end) {
		size_t dropped = 0, kept = 0;

		for (; old < old_end && old->address < word->address; old++)
			dropped += old->address >= next;
		for (; word + kept < end - same_tail && old < old_end &&
		       old->address == word[kept].address && old->value == word[kept].value;
		     old++)
			kept++;
		if (word + kept == end - same_tail && old == old_end - same_tail)
			kept += same_tail;
		word += kept;
		if (kept) {
			if (dropped)
				out = put_token(out, TOKEN_DROP, dropped);
			out = put_token(out, TOKEN_KEEP, kept);
		} else {
			size_t gap = (size_t)((word->address - next) >> word_bits);

			if (word->value >= snapshot->sp && word->value <= basis->stack_top) {
				out = put_token(out, TOKEN_STACK, gap);
				out = wire_put(out, wire_difference(word->value, word->address));
			} else {
				out = put_token(out, TOKEN_CODE, gap);
				out = wire_put(out, wire_difference(word->value, last_code));
				last_code = word->value;
			}
			word++;
		}
		next = word[-1].address + basis->word_size;
	}
	return out;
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
	return put_words(out, snapshot, words, basis);
}

bool snapshot_get_flags(struct wire_in *in, struct snapshot *snapshot)
{
	snapshot->flags = (uint32_t)wire_get(in);

	const uint64_t both = wire_get(in);

	snapshot->condition = both & 15;
	snapshot->context = (uint32_t)(both >> 4);
	return !in->bad && both >> 4 < JOURNAL_CONTEXTS;
}

/*
 * Reads the register mask, which can have any length. Returns how many of its registers are
 * numbered too high for `*known`.
 */
static size_t get_mask(struct wire_in *in, uint32_t *known)
{
	size_t beyond = 0, number = 0;
	unsigned byte = 0x80;

	for (*known = 0; byte & 0x80 && in->at < in->end; number += 7) {
		byte = *in->at++;
		for (unsigned left = byte & 0x7f; left; left &= left - 1) {
			const size_t bit = number + (size_t)__builtin_ctz(left);

			if (bit < SNAPSHOT_REGISTERS)
				*known |= 1u << bit;
			else
				beyond++;
		}
	}
	in->bad |= byte >> 7;
	return beyond;
}

bool snapshot_get_registers(struct wire_in *in, struct snapshot *snapshot)
{
	bool in_stack;

	snapshot->pc = (board_word)wire_get(in);
	snapshot->sp = (board_word)wire_get(in);

	size_t beyond = get_mask(in, &snapshot->known);

	for (uint32_t left = snapshot->known; left; left &= left - 1) {
		const uint64_t coded = wire_get_flagged(in, &in_stack);

		snapshot->registers[__builtin_ctz(left)] =
			wire_add_difference(in_stack ? snapshot->sp : snapshot->pc, coded);
	}
	for (; beyond && !in->bad; beyond--)
		wire_get_flagged(in, &in_stack);
	return !in->bad;
}

bool snapshot_get_words(struct wire_in *in, const struct snapshot *snapshot, size_t word_size,
			struct stack_words previous, struct stack_words *words, size_t capacity,
			board_word *same_from)
{
	board_word next = snapshot->sp, last_code = snapshot->pc;
	size_t old = 0;

	words->count = 0;
	*same_from = next;
	while (in->at < in->end) {
		uint64_t token = wire_get(in);
		uint64_t number = token >> 2;

		while (old < previous.count && previous.at[old].address < next)
			old++;
		if ((token & 3) >= TOKEN_CODE) {
			board_word address = next + (board_word)number * word_size;
			bool code = (token & 3) == TOKEN_CODE;
			board_word value =
				wire_add_difference(code ? last_code : address, wire_get(in));

			if (in->bad || address < next || words->count == capacity)
				return false;
			words->at[words->count++] = (struct stack_word){ address, value };
			last_code = code ? value : last_code;
			next = *same_from = address + word_size;
			continue;
		}
		if (!number || number > previous.count - old)
			return false;
		if ((token & 3) == TOKEN_DROP) {
			*same_from = previous.at[old + (size_t)number - 1].address + word_size;
		} else {
			if (number > capacity - words->count)
				return false;
			__builtin_memcpy(words->at + words->count, previous.at + old,
					 (size_t)number * sizeof(*words->at));
			words->count += (size_t)number;
			next = words->at[words->count - 1].address + word_size;
		}
		old += (size_t)number;
	}
	if (old < previous.count && previous.at[previous.count - 1].address >= next)
		*same_from = (board_word)-1;
	return true;
}

size_t stack_words_same_tail(struct stack_words a, struct stack_words b)
{
	const struct stack_word *end = a.at + a.count, *x = end, *y = b.at + b.count;
	const struct stack_word *stop = end - (a.count < b.count ? a.count : b.count) / 2 * 2;

	/* Compare two at a time, since this loop is much of a sample's cost. */
	for (; x > stop; x -= 2, y -= 2)
		if ((x[-1].address ^ y[-1].address) | (x[-1].value ^ y[-1].value) |
		    (x[-2].address ^ y[-2].address) | (x[-2].value ^ y[-2].value))
			break;
	return (size_t)(end - x);
}

bool stack_words_find(struct stack_words words, board_word address, board_word *value)
{
	size_t low = 0, high = words.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (words.at[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == words.count || words.at[low].address != address)
		return false;
	*value = words.at[low].value;
	return true;
}
