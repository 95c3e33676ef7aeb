/* Decodes the stack words of a journal's samples. */
#include "profile/journal_records.h"
#include "shared/stack_coding.h"

void journal_forget_stacks(struct journal *journal)
{
	for (size_t i = 0; i < JOURNAL_CONTEXTS; i++)
		journal->stacks[i].owner = NULL;
	if (journal->history)
		journal->history->is_lost = true;
}

/* Null if the process has none. */
static struct word_history *history_of(struct journal *journal,
				       const struct journal_process *process)
{
	if (!process->record.has_history)
		return NULL;
	if (!journal->history) {
		journal->history = reallocate(NULL, 1, sizeof(*journal->history));
		journal->history->count = 0;
		journal->history->is_lost = true;
	}
	return journal->history;
}

/* Such a sample stands alone, and no later one is coded against it. */
static struct stack_words read_all_of_stack(struct journal *journal, unsigned word_size,
					    const struct snapshot *snapshot, struct wire_in in)
{
	struct journal_stack *room = &journal->spare;
	struct stack_words counted = { 0 };

	stack_coding_read(in, snapshot, word_size, &counted);
	if (counted.count > room->capacity) {
		room->capacity = counted.count;
		room->words.at = reallocate(room->words.at, counted.count, sizeof(*counted.at));
	}
	journal->summary->damaged |= !stack_coding_read(in, snapshot, word_size, &room->words);
	return room->words;
}

/* The address after the highest word outside the last `same`. */
static uint64_t end_of_changes(struct stack_words words, size_t same)
{
	return same < words.count ? words.at[words.count - 1 - same].address + 1 : 1;
}

/* For a sample whose coding does not show what it shares. */
static uint64_t find_same_from(struct stack_words a, struct stack_words b)
{
	const size_t same = a.count && b.count ? stack_words_same_tail(a, b) : 0;

	return MAX(end_of_changes(a, same), end_of_changes(b, same));
}

void journal_read_words(struct journal *journal, const struct journal_process *process,
			struct raw_sample *sample, struct wire_in *in)
{
	const struct snapshot *snapshot = sample->snapshot;

	if (snapshot->flags & SAMPLE_ALL_OF_STACK) {
		sample->words = read_all_of_stack(journal, (unsigned)process->record.word_size,
						  snapshot, *in);
		return;
	}

	struct journal_stack *stack = &journal->stacks[snapshot->context], next = journal->spare;
	const bool is_fresh = snapshot->flags & SAMPLE_FRESH, in_step = stack->owner == process;
	board_word same_from;
	const struct stack_words last = stack->words;

	/* If the last sample is missing, counts of shared words would pick the wrong words. */
	if (is_fresh || !in_step)
		stack->words.count = 0;

	const struct snapshot_basis basis = { .previous = stack->words,
					      .history = history_of(journal, process),
					      .word_size = (unsigned)process->record.word_size };
	/* A few bytes can recall any number of words, so the few contexts bound the memory. */
	const size_t most = MIN(basis.history && snapshot->context < WORD_HISTORY_CONTEXTS
					? process->record.stack_words
					: stack->words.count + (size_t)(in->end - in->at),
				JOURNAL_MAX_WORDS);

	if (most > next.capacity) {
		next.capacity = 2 * most;
		next.words.at = reallocate(next.words.at, next.capacity, sizeof(*next.words.at));
	}

	const bool whole = snapshot_get_words(in, snapshot, &basis, &next.words, most, &same_from);

	journal->summary->damaged |= !whole;
	if (basis.history && !whole)
		basis.history->is_lost = true;
	next.owner = whole && (is_fresh || in_step) ? process : NULL;
	next.number = ++journal->stacks_read;
	sample->words = next.words;
	if (is_fresh || !whole)
		same_from = find_same_from(last, next.words);
	sample->kinship =
		(struct words_kinship){ next.number, in_step ? stack->number : 0, same_from };
	journal->spare = *stack;
	*stack = next;
}
