#include "core/frame_sizes.h"
#include "core/stack_plan.h"
#include "unit.h"

#define CODE 0x1000000u

static struct stack_plan plan;

/* Each made-up code address is in a function whose frame is as large as its distance from CODE. */
uint32_t frame_sizes_find(struct module_table *table, uintptr_t address, bool *is_new)
{
	(void)table;
	(void)is_new;
	return address > CODE && address < 2 * CODE ? (uint32_t)(address - CODE) : 0;
}

static void follow_noise(uintptr_t start, uintptr_t end, uintptr_t sp, uintptr_t top)
{
	for (int i = 0; i < 4; i++) {
		const uintptr_t values[] = { sp + random_below(top - sp + 9),
					     CODE + random_below(CODE), (uintptr_t)random_bits() };

		stack_plan_follow(&plan,
				  (struct stack_word){ start + random_below(end - start),
						       values[random_below(COUNT(values))] });
	}
}

TEST(a_plan_keeps_to_the_stack_and_to_its_limit_whatever_the_words)
{
	for (int round = 0; round < 500; round++) {
		const uintptr_t top =
			round % 2 ? (uintptr_t)-8 : 0x70000000 + 8 * random_below(999);
		const uintptr_t sp = top - 8 * (1 + random_below(1 << 20));
		const uintptr_t limit = 8192 + random_below((size_t)1 << random_below(24));
		uintptr_t starts[STACK_PLAN_PARTS + 1], ends[STACK_PLAN_PARTS + 1], total = 0;

		stack_plan_begin(&plan, NULL, &(struct snapshot){ .sp = sp }, top, limit);
		for (size_t i = 0; stack_plan_next(&plan, &starts[i], &ends[i]); i++) {
			CHECK(i < STACK_PLAN_PARTS && (i || starts[i] == sp));
			CHECK(sp <= starts[i] && starts[i] < ends[i] && ends[i] <= top);
			for (size_t earlier = 0; earlier < i; earlier++)
				CHECK(ends[earlier] <= starts[i] || ends[i] <= starts[earlier]);
			total += ends[i] - starts[i];
			follow_noise(starts[i], ends[i], sp, top);
		}
		CHECK(total && total <= limit);
	}
}

TEST(a_plan_reaches_the_end_of_a_chain_of_30_large_frames)
{
	const uintptr_t sp = 0x70000000, top = sp + (64 << 20);
	uintptr_t slot = sp + 40, start, end;
	int frames = 0;

	stack_plan_begin(&plan, NULL, &(struct snapshot){ .sp = sp }, top, 128 << 10);
	while (stack_plan_next(&plan, &start, &end)) {
		const uintptr_t size = 50000 + 8 * random_below(100000);

		if (slot < start || slot >= end)
			continue;
		stack_plan_follow(&plan, (struct stack_word){ slot, CODE + size });
		slot += size + 8 * random_below(8);
		frames++;
	}
	CHECK(frames > 30);
}

TEST(the_words_of_the_parts_are_sorted)
{
	static struct stack_word words[3000];

	for (size_t count = 0; count < COUNT(words); count += 1 + count / 4) {
		for (size_t i = 0; i < count; i++) {
			const size_t other = random_below(i + 1);

			words[i] = words[other];
			words[other] = (struct stack_word){ i, ~i };
		}
		stack_plan_sort((struct stack_words){ words, count });
		for (size_t i = 0; i < count; i++)
			CHECK(words[i].address == i && words[i].value == ~i);
	}
}
