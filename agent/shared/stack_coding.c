#include "shared/stack_coding.h"

/* The low two bits of a token's head. The rest is a gap in words, or a count of repeats. */
enum token_kind {
	TOKEN_REPEAT,
	TOKEN_FAR, /* Every frame of a recursion may point to the same object far up the stack. */
	TOKEN_CODE,
	TOKEN_NEAR,
};

#define NEAR_BYTES 512
#define LEAST_MATCH 3
/* For a repeat, a word, and then a last repeat. */
#define SPARE_BYTES (6 * WIRE_MAX_VARINT)

static board_word *base_of(struct stack_position *position, uint64_t head)
{
	return (head & 3) == TOKEN_NEAR   ? &position->next
	       : (head & 3) == TOKEN_CODE ? &position->last_code
					  : &position->last_far;
}

void stack_coder_begin(struct stack_coder *coder, uint8_t *out, uint8_t *end,
		       struct stack_token *history, const struct snapshot *snapshot,
		       unsigned word_size, board_word start)
{
	*coder = (struct stack_coder){ .out = wire_put(out, wire_difference(start, snapshot->sp)),
				       .limit = end - (ptrdiff_t)SPARE_BYTES,
				       .word_size = word_size,
				       .position = { start, snapshot->pc, snapshot->sp },
				       .history = history };
}

/* The newest token is 1 back. */
static struct stack_token *token_back(struct stack_token *history, size_t count, size_t back)
{
	return &history[(count - back) % STACK_CODING_HISTORY];
}

static bool is_same(const struct stack_token *a, const struct stack_token *b)
{
	return a->head == b->head && a->difference == b->difference;
}

/* The distance at which the newest tokens have their longest match, or 0. */
static size_t best_distance(const struct stack_coder *coder)
{
	const size_t count = coder->count;
	const size_t known = count < STACK_CODING_HISTORY ? count : STACK_CODING_HISTORY;
	size_t best = 0, longest = LEAST_MATCH - 1;

	for (size_t distance = 1; distance + longest < known; distance++) {
		size_t length = 0;

		while (distance + length < known &&
		       is_same(token_back(coder->history, count, length + 1),
			       token_back(coder->history, count, length + 1 + distance)))
			length++;
		if (length > longest) {
			longest = length;
			best = distance;
		}
	}
	return best;
}

uint8_t *stack_coder_end(struct stack_coder *coder)
{
	if (coder->repeated)
		coder->out = wire_put(
			wire_put(coder->out, (uint64_t)coder->repeated << 2 | TOKEN_REPEAT),
			coder->distance);
	coder->repeated = 0;
	return coder->out;
}

bool stack_coder_add(struct stack_coder *coder, struct stack_word word, bool points_to_stack)
{
	struct stack_position *position = &coder->position;
	const uint64_t gap = (word.address - position->next) >> (coder->word_size == 8 ? 3 : 2);
	struct stack_token token = { .head = gap << 2 };

	if (coder->out > coder->limit || coder->count == STACK_CODING_MAX_WORDS)
		return false;
	token.head |= !points_to_stack                         ? TOKEN_CODE
		      : word.value - word.address < NEAR_BYTES ? TOKEN_NEAR
							       : TOKEN_FAR;
	position->next = word.address;
	token.difference = wire_difference(word.value, *base_of(position, token.head));
	*base_of(position, token.head) = word.value;
	position->next = word.address + coder->word_size;

	const bool repeats =
		coder->distance &&
		is_same(&token, token_back(coder->history, coder->count, coder->distance));

	*token_back(coder->history, coder->count++, 0) = token;
	if (repeats) {
		coder->repeated++;
		return true;
	}
	coder->out = wire_put(wire_put(stack_coder_end(coder), token.head), token.difference);
	coder->distance = best_distance(coder);
	return true;
}

static bool read_token(struct stack_position *position, struct stack_token token,
		       unsigned word_size, struct stack_words *words)
{
	const board_word address = position->next + (board_word)(token.head >> 2) * word_size;

	if (address < position->next || address + word_size < address ||
	    words->count == STACK_CODING_MAX_WORDS)
		return false;
	position->next = address;

	board_word *base = base_of(position, token.head);

	*base = wire_add_difference(*base, token.difference);
	if (words->at)
		words->at[words->count] = (struct stack_word){ address, *base };
	words->count++;
	position->next = address + word_size;
	return true;
}

bool stack_coding_read(struct wire_in in, const struct snapshot *snapshot, unsigned word_size,
		       struct stack_words *words)
{
	struct stack_position position = { wire_add_difference(snapshot->sp, wire_get(&in)),
					   snapshot->pc, snapshot->sp };
	struct stack_token history[STACK_CODING_HISTORY];

	for (words->count = 0; in.at < in.end;) {
		const uint64_t head = wire_get(&in), second = wire_get(&in);
		const bool is_repeat = (head & 3) == TOKEN_REPEAT;

		if (in.bad || (is_repeat &&
			       (!second || second > words->count || second > STACK_CODING_HISTORY)))
			return false;
		for (uint64_t left = is_repeat ? head >> 2 : 1; left; left--) {
			const struct stack_token token =
				is_repeat ? *token_back(history, words->count, (size_t)second)
					  : (struct stack_token){ head, second };

			*token_back(history, words->count, 0) = token;
			if (!read_token(&position, token, word_size, words))
				return false;
		}
	}
	return !in.bad;
}
