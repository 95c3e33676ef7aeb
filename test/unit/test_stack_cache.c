#include "core/stack_cache.h"
#include "unit.h"

#define DEPTH (STACK_CACHE_WORDS + 200)
/* More than the cache has slots, so that some threads share one. */
#define THREADS 12

struct stack {
	uintptr_t words[DEPTH];
	size_t sp; /* An index. */
};

static struct stack stacks[THREADS];

static uintptr_t top_of(const struct stack *stack)
{
	return (uintptr_t)(stack->words + DEPTH);
}

/* Stands for the sampler's scan. It keeps the words that are multiples of `divisor`. */
static struct stack_words scan(const struct stack *stack, uintptr_t end, uint32_t divisor,
			       struct stack_word *out)
{
	struct stack_words kept = { out, 0 };

	for (const uintptr_t *at = stack->words + stack->sp; (uintptr_t)at < end; at++)
		if (*at % divisor == 0)
			out[kept.count++] = (struct stack_word){ (uintptr_t)at, *at };
	return kept;
}

/* Checks that the cache gives what a whole scan does. Returns how many words it has spared. */
static size_t sample(const struct stack *stack, uint32_t generation)
{
	const uintptr_t top = top_of(stack), sp = (uintptr_t)(stack->words + stack->sp);
	struct stack_cache *cache = stack_cache_claim(top, generation);
	struct stack_word all_words[DEPTH], changed_words[DEPTH];

	if (!cache)
		return 0;

	uintptr_t unchanged = stack_cache_compare(cache, sp);
	struct stack_words all = scan(stack, top, generation, all_words);
	struct stack_words changed = scan(stack, unchanged, generation, changed_words);
	struct stack_words kept = stack_cache_kept(cache);

	CHECK(unchanged >= sp && unchanged <= top);
	CHECK_EQUAL(changed.count + kept.count, all.count);
	CHECK(!__builtin_memcmp(kept.at, all.at + changed.count, kept.count * sizeof(*kept.at)));
	stack_cache_learn(cache, sp, changed);
	stack_cache_release(cache);
	return (top - unchanged) / sizeof(top);
}

static void call_and_return(struct stack *stack)
{
	stack->sp = random_below(DEPTH + 1);
	for (size_t changes = random_below(3); changes; changes--)
		stack->words[random_below(DEPTH)] = (uintptr_t)random_bits();
}

static void sample_often(size_t index)
{
	for (size_t i = 0; i < DEPTH; i++)
		stacks[index].words[i] = (uintptr_t)random_bits();
	for (uint32_t round = 0; round < 600; round++) {
		call_and_return(&stacks[index]);
		sample(&stacks[index], 1 + round / 50 % 4);
	}
}

TEST(stack_cache_agrees_with_a_whole_scan)
{
	sample_often(0);
}

TEST(stack_cache_agrees_with_a_whole_scan_in_threads_that_share_slots)
{
	run_threads(THREADS, sample_often);
}

TEST(stack_cache_spares_the_unchanged_part)
{
	CHECK_EQUAL(sample(stacks, 2), 0);
	CHECK_EQUAL(sample(stacks, 2), STACK_CACHE_WORDS);
	for (size_t same = 0; same < 40; same++) {
		stacks->words[DEPTH - 1 - same]++;
		CHECK_EQUAL(sample(stacks, 2), same);
	}
	CHECK_EQUAL(sample(stacks, 3), 0);
}

TEST(stack_cache_has_one_user_at_a_time)
{
	struct stack_cache *cache = stack_cache_claim(top_of(stacks), 1);

	CHECK(cache && !stack_cache_claim(top_of(stacks), 1));
	stack_cache_release(cache);
	CHECK(stack_cache_claim(top_of(stacks), 1));
}
