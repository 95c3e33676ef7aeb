#include "shared/snapshot.h"

#include "shared/same_tail.h"
#include "shared/snapshot_tokens.h"

bool snapshot_get_flags(struct wire_in *in, struct snapshot *snapshot)
{
	snapshot->flags = (uint32_t)wire_get_short(in);

	const uint64_t both = wire_get_short(in);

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

	snapshot->pc = (board_word)wire_get_long(in);
	snapshot->sp = (board_word)wire_get_long(in);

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

/* What the reading of a snapshot's words has reached. */
struct word_reader {
	struct stack_word *out, *out_end;
	struct word_history *history;
	size_t word_size;
	board_word next, last_code;
};

/* Reads a word that is spelled out, or a run of words from the history. */
static __attribute__((noinline)) bool get_new_words(struct wire_in *in, struct word_reader *reader,
						    board_word token)
{
	struct word_history *const history = reader->history;
	struct history_entry entry;
	size_t slot = 0;
	board_word left = 0;

	if ((token & 3) != TOKEN_RECALL) {
		const uint64_t coded = wire_get_long(in);

		entry = (struct history_entry){
			token, wire_add_difference(
				       (token & 3) == TOKEN_CODE ? reader->last_code : 0, coded)
		};
		if (in->bad)
			return false;
	} else {
		if (in->at == in->end || history->is_lost)
			return false;
		slot = (size_t)(token >> 2 << 8) | *in->at++;
		left = token >> (2 + HIGH_SLOT_BITS);
		if (!word_history_get(history, slot, &entry))
			return false;
	}
	do {
		const board_word address = reader->next + (entry.head >> 2) * reader->word_size;

		if (address < reader->next || reader->out == reader->out_end)
			return false;
		if (history)
			word_history_add(history, entry);
		if ((entry.head & 3) == TOKEN_CODE)
			reader->last_code = entry.value;
		else
			entry.value += address;
		*reader->out++ = (struct stack_word){ address, entry.value };
		reader->next = address + reader->word_size;
		if (!left--)
			return true;
	} while (word_history_get(history, ++slot, &entry));
	return false;
}

static bool get_words(struct wire_in *in, struct word_reader *reader, struct stack_words previous,
		      board_word *same_from)
{
	const struct stack_word *old = previous.at, *const old_end =
							    old ? old + previous.count : NULL;

	while (in->at < in->end) {
		board_word token = *in->at < 0x80 ? *in->at++ : (board_word)wire_get_short(in);

		if ((token & 3) >= (reader->history ? TOKEN_RECALL : TOKEN_CODE)) {
			if (!get_new_words(in, reader, token))
				return false;
			*same_from = reader->next;
			continue;
		}
		if (!token && reader->history)
			token = (board_word)wire_get(in);
		while (old != old_end && old->address < reader->next)
			old++;

		const board_word number = token >> 2;

		if (!number || number > (size_t)(old_end - old))
			return false;

		const board_word after = old[number - 1].address + reader->word_size;

		if ((token & 3) != TOKEN_KEEP) {
			*same_from = after;
		} else {
			if (number > (size_t)(reader->out_end - reader->out))
				return false;
			__builtin_memcpy(reader->out, old, (size_t)number * sizeof(*old));
			reader->out += number;
			reader->next = after;
		}
		old += number;
	}
	if (old != old_end && old_end[-1].address >= reader->next)
		*same_from = (board_word)-1;
	return true;
}

bool snapshot_get_words(struct wire_in *in, const struct snapshot *snapshot,
			const struct snapshot_basis *basis, struct stack_words *words,
			size_t capacity, board_word *same_from)
{
	struct word_reader reader = { words->at,      capacity ? words->at + capacity : words->at,
				      basis->history, basis->word_size,
				      snapshot->sp,   snapshot->pc };

	if (reader.history && snapshot->flags & SAMPLE_NEW_HISTORY)
		word_history_empty(reader.history);
	*same_from = reader.next;

	const bool is_whole = get_words(in, &reader, basis->previous, same_from);

	words->count = (size_t)(reader.out - words->at);
	return is_whole;
}

size_t stack_words_same_tail(struct stack_words a, struct stack_words b)
{
	const size_t most = a.count < b.count ? a.count : b.count;

	return same_tail(a.at + a.count, b.at + b.count, most * sizeof(*a.at)) / sizeof(*a.at);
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
