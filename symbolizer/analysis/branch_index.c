#include "analysis/branch_index.h"

#define ARRIVALS_PER_BYTE 4
#define CACHE_LINE 64

static enum arrivals arrivals_at(const struct branch_index *index, uint32_t offset)
{
	return index->arrivals[offset / ARRIVALS_PER_BYTE] >> offset % ARRIVALS_PER_BYTE * 2 & 3;
}

static void add_arrival(struct branch_index *index, uint32_t offset, bool is_call)
{
	/* What a jump and a call add to each value. */
	static const uint8_t steps[2][4] = { { 1, 0, 0, 0 }, { 2, 1, 1, 0 } };

	index->arrivals[offset / ARRIVALS_PER_BYTE] +=
		(uint8_t)(steps[is_call][arrivals_at(index, offset)]
			  << offset % ARRIVALS_PER_BYTE * 2);
}

static void add_branch(struct branch_index *index, const struct direct_branch *branch)
{
	const uint32_t site = branch->site, target = branch->target, cell = target / CELL_SIZE;

	if (target >= index->code->size)
		return;
	if (branch->is_call || target - site + FAR_JUMP > 2 * FAR_JUMP)
		add_arrival(index, target, branch->is_call);
	if (!branch->is_call && cell != site / CELL_SIZE) {
		*PUSH(index->jumps) = (struct long_jump){ site, target, index->last_jumps[cell] };
		index->last_jumps[cell] = (uint32_t)index->jumps.count;
	}
}

/* Asks for the next code to be scanned, and for the entries that `found` will change. Unless this
 * is inlined, gcc drops the call as having no effect. */
static inline __attribute__((always_inline)) void fetch_ahead(const struct branch_index *index,
							      uint32_t next,
							      const struct direct_branch *found,
							      size_t count)
{
	const struct code_range *code = index->code;

	for (uint32_t at = next; at < MIN(next + BRANCH_SCAN_SIZE, code->size); at += CACHE_LINE)
		__builtin_prefetch(code->bytes + at);
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(
			&index->arrivals[MIN(found[i].target, code->size) / ARRIVALS_PER_BYTE]);
}

void branch_index_init(struct branch_index *index, const struct code_range *code)
{
	struct direct_branch found[BRANCH_SCAN_SIZE];

	*index = (struct branch_index){
		.code = code,
		.arrivals = allocate_dense(code->size / ARRIVALS_PER_BYTE + 1, 1),
		.last_jumps = allocate(code->size / CELL_SIZE + 1, sizeof(*index->last_jumps)),
	};
	for (uint32_t from = 0; from < code->size; from += BRANCH_SCAN_SIZE) {
		const size_t count = code->isa->scan_branches(code, from, found);

		fetch_ahead(index, from + BRANCH_SCAN_SIZE, found, count);
		for (size_t i = 0; i < count; i++)
			add_branch(index, &found[i]);
	}
}

void branch_index_deinit(struct branch_index *index)
{
	free(index->arrivals);
	free(index->last_jumps);
	RELEASE(index->jumps);
}

enum arrivals branch_index_arrivals(const struct branch_index *index, uint64_t address)
{
	return arrivals_at(index, (uint32_t)(address - index->code->start));
}

uint64_t branch_index_next_target(const struct branch_index *index, struct span span)
{
	for (uint64_t at = span.start; at < span.end; at++)
		if (branch_index_arrivals(index, at))
			return at;
	return span.end;
}

static int compare_jumps(const void *left, const void *right)
{
	const struct incoming_jump *a = left, *b = right;

	return a->target != b->target ? COMPARE(a->target, b->target) : COMPARE(a->site, b->site);
}

void branch_index_list_jumps(const struct branch_index *index, struct span span,
			     incoming_jump_list *jumps)
{
	const uint64_t base = index->code->start;

	for (uint64_t cell = (span.start - base) / CELL_SIZE; base + cell * CELL_SIZE < span.end;
	     cell++) {
		for (uint32_t number = index->last_jumps[cell]; number;) {
			const struct long_jump *jump = &index->jumps.at[number - 1];

			if (span_holds(span, base + jump->target) &&
			    !span_holds(span, base + jump->site))
				*PUSH(*jumps) = (struct incoming_jump){ base + jump->target,
									base + jump->site };
			number = jump->next;
		}
	}
	SORT(*jumps, compare_jumps);
}
