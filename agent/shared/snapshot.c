#include "shared/snapshot.h"

#include "shared/same_tail.h"

/* The low two bits of each token in the list of stack words. */
enum token {
	TOKEN_KEEP,
	TOKEN_DROP,
	TOKEN_CODE,
	TOKEN_STACK,
	/* With a history, this takes the place of TOKEN_DROP, which then follows a 0. */
	TOKEN_RECALL = TOKEN_DROP,
};

/* The bits of a slot that do not fit in the byte after TOKEN_RECALL. */
#define HIGH_SLOT_BITS (WORD_HISTORY_BITS - 8)

/* A run of words in the history that has not been written or read yet. */
struct recall {
	size_t slot, count;
};

static uint8_t *put_token(uint8_t *out, enum token token, size_t number)
{
	return wire_put(out, (board_word)number << 2 | token);
}

static __attribute__((noinline)) uint8_t *end_recall(uint8_t *out, struct recall *recall)
{
	if (recall->count) {
		out = put_token(out, TOKEN_RECALL,
				(recall->count - 1) << HIGH_SLOT_BITS | recall->slot >> 8);
		*out++ = (uint8_t)recall->slot;
	}
	recall->count = 0;
	return out;
}

/* Adds a word to the history, and to a run if it can. False if it must be spelled out. */
static bool recall_word(uint8_t **out, struct recall *recall, struct word_history *history,
			struct history_entry entry)
{
	uint16_t *place = word_history_place(history, entry);

	if (recall->count && !word_history_holds(history, recall->slot + recall->count, entry))
		*out = end_recall(*out, recall);
	if (recall->count || word_history_holds(history, recall->slot = *place, entry))
		recall->count++;
	*place = history->count % WORD_HISTORY_SLOTS;
	word_history_add(history, entry);
	return recall->count;
}

static uint8_t *put_words(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
			  const struct snapshot_basis *basis)
{
	const struct stack_word *word = words.at, *end = word + words.count;
	const struct stack_word *old = basis->previous.at, *old_end = old + basis->previous.count;
	const size_t same_tail = basis->same_tail;
	const unsigned word_bits = basis->word_size == 8 ? 3 : 2;
	board_word next = snapshot->sp, last_code = snapshot->pc;
	struct recall recall = { 0 };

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
			out = end_recall(out, &recall);
			if (dropped && basis->history)
				*out++ = 0;
			if (dropped)
				out = put_token(out, TOKEN_DROP, dropped);
			out = put_token(out, TOKEN_KEEP, kept);
		} else {
			const board_word value = word->value, address = word->address;
			const bool is_code = value < snapshot->sp || value > basis->stack_top;
			const board_word head = (address - next) >> word_bits << 2 |
						(is_code ? TOKEN_CODE : TOKEN_STACK);
			const struct history_entry entry = { head,
							     is_code ? value : value - address };

			if (!basis->history || !recall_word(&out, &recall, basis->history, entry))
				out = wire_put(
					wire_put(out, head),
					wire_difference(value, is_code ? last_code : address));
			last_code = is_code ? value : last_code;
			word++;
		}
		next = word[-1].address + basis->word_size;
	}
	return end_recall(out, &recall);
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
	struct stack_words *words;
	struct word_history *history;
	size_t capacity, word_size;
	board_word next, last_code;
};

static bool add_word(struct word_reader *reader, struct history_entry entry)
{
	const board_word address = reader->next + (entry.head >> 2) * reader->word_size;
	struct stack_words *words = reader->words;

	if (address < reader->next || words->count == reader->capacity)
		return false;
	if (reader->history)
		word_history_add(reader->history, entry);
	if ((entry.head & 3) == TOKEN_CODE)
		reader->last_code = entry.value;
	else
		entry.value += address;
	words->at[words->count++] = (struct stack_word){ address, entry.value };
	reader->next = address + reader->word_size;
	return true;
}

/* Reads a word that is spelled out, or a run of words from the history. */
static bool get_new_words(struct wire_in *in, struct word_reader *reader, board_word token)
{
	const struct word_history *history = reader->history;

	if ((token & 3) != TOKEN_RECALL) {
		const board_word base = (token & 3) == TOKEN_CODE ? reader->last_code : 0;
		const struct history_entry entry = { token,
						     wire_add_difference(base, wire_get_long(in)) };

		return !in->bad && add_word(reader, entry);
	}
	if (in->at == in->end || history->is_lost)
		return false;

	size_t slot = (size_t)(token >> 2 << 8) | *in->at++;

	for (board_word left = (token >> (2 + HIGH_SLOT_BITS)) + 1; left; left--, slot++) {
		slot %= WORD_HISTORY_SLOTS;
		if (slot >= history->count ||
		    !add_word(reader, (struct history_entry){ history->heads[slot],
							      history->values[slot] }))
			return false;
	}
	return true;
}

bool snapshot_get_words(struct wire_in *in, const struct snapshot *snapshot,
			const struct snapshot_basis *basis, struct stack_words *words,
			size_t capacity, board_word *same_from)
{
	const struct stack_word *old = basis->previous.at;
	const struct stack_word *const old_end = old ? old + basis->previous.count : NULL;
	struct word_reader reader = { words,        basis->history, capacity, basis->word_size,
				      snapshot->sp, snapshot->pc };

	if (reader.history && snapshot->flags & SAMPLE_NEW_HISTORY)
		word_history_empty(reader.history);
	words->count = 0;
	*same_from = reader.next;
	while (in->at < in->end) {
		board_word token = (board_word)wire_get_short(in);

		if ((token & 3) >= (reader.history ? TOKEN_RECALL : TOKEN_CODE)) {
			if (!get_new_words(in, &reader, token))
				return false;
			*same_from = reader.next;
			continue;
		}
		if (!token && reader.history)
			token = (board_word)wire_get(in);
		while (old != old_end && old->address < reader.next)
			old++;

		const board_word number = token >> 2;

		if (!number || number > (size_t)(old_end - old))
			return false;

		const board_word after = old[number - 1].address + reader.word_size;

		if ((token & 3) != TOKEN_KEEP) {
			*same_from = after;
		} else {
			if (number > capacity - words->count)
				return false;
			__builtin_memcpy(words->at + words->count, old,
					 (size_t)number * sizeof(*old));
			words->count += (size_t)number;
			reader.next = after;
		}
		old += number;
	}
	if (old != old_end && old_end[-1].address >= reader.next)
		*same_from = (board_word)-1;
	return true;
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
