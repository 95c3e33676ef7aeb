#include "shared/snapshot.h"

/* The low two bits of each token in the list of stack words. */
enum token {
	TOKEN_KEEP,
	TOKEN_DROP,
	TOKEN_CODE,
	TOKEN_STACK,
};

static uint64_t zigzag(board_word value, board_word base)
{
	return value >= base ? (uint64_t)(value - base) << 1 : ((uint64_t)(base - value) << 1) - 1;
}

static board_word unzigzag(uint64_t coded, board_word base)
{
	return coded & 1 ? base - (board_word)(coded >> 1) - 1 : base + (board_word)(coded >> 1);
}

static uint8_t *put_token(uint8_t *out, enum token token, size_t number)
{
	return wire_put(out, (uint64_t)number << 2 | token);
}

static uint8_t *put_words(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
			  struct stack_words previous, size_t same_tail, board_word stack_top,
			  void (*note_code)(board_word))
{
	const struct stack_word *word = words.at, *end = word + words.count;
	const struct stack_word *old = previous.at, *old_end = old + previous.count;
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
			size_t gap = (size_t)(word->address - next) / sizeof(board_word);

			if (word->value >= snapshot->sp && word->value <= stack_top) {
				out = put_token(out, TOKEN_STACK, gap);
				out = wire_put(out, zigzag(word->value, word->address));
			} else {
				note_code(word->value);
				out = put_token(out, TOKEN_CODE, gap);
				out = wire_put(out, zigzag(word->value, last_code));
				last_code = word->value;
			}
			word++;
		}
		next = word[-1].address + sizeof(board_word);
	}
	return out;
}

uint8_t *snapshot_put(uint8_t *out, const struct snapshot *snapshot, struct stack_words words,
		      struct stack_words previous, size_t same_tail, board_word stack_top,
		      void (*note_code)(board_word))
{
	out = wire_put(out, snapshot->flags);
	out = wire_put(out, snapshot->context << 4 | snapshot->condition);
	out = wire_put(out, snapshot->tid);
	out = wire_put(out, snapshot->time_us);
	out = wire_put(out, snapshot->weight);
	out = wire_put(out, snapshot->pc);
	out = wire_put(out, snapshot->sp);
	out = wire_put(out, snapshot->known);
	note_code(snapshot->pc);
	for (uint32_t left = snapshot->known; left; left &= left - 1) {
		board_word value = snapshot->registers[__builtin_ctz(left)];

		if (value >= snapshot->sp && value <= stack_top) {
			out = wire_put(out, zigzag(value, snapshot->sp) << 1 | 1);
		} else {
			note_code(value);
			out = wire_put(out, zigzag(value, snapshot->pc) << 1);
		}
	}
	return put_words(out, snapshot, words, previous, same_tail, stack_top, note_code);
}

bool snapshot_get(struct wire_in *in, struct snapshot *snapshot)
{
	snapshot->flags = (uint32_t)wire_get(in);
	snapshot->context = (uint32_t)wire_get(in);
	snapshot->condition = snapshot->context & 15;
	snapshot->context >>= 4;
	snapshot->tid = (uint32_t)wire_get(in);
	snapshot->time_us = wire_get(in);
	snapshot->weight = (uint32_t)wire_get(in);
	snapshot->pc = (board_word)wire_get(in);
	snapshot->sp = (board_word)wire_get(in);
	snapshot->known = (uint32_t)wire_get(in);
	if (snapshot->known >> SNAPSHOT_REGISTERS || snapshot->context >= JOURNAL_CONTEXTS)
		return false;
	for (uint32_t left = snapshot->known; left; left &= left - 1) {
		uint64_t coded = wire_get(in);

		snapshot->registers[__builtin_ctz(left)] =
			unzigzag(coded >> 1, coded & 1 ? snapshot->sp : snapshot->pc);
	}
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
			board_word value = unzigzag(wire_get(in), code ? last_code : address);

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

	/* In pairs, as this is much of what a sample costs. */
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
