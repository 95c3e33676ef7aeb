#include "heap/guard_stacks.h"

#include "heap/area.h"

/* Records are appended to one area. Those that have lost their owner are squeezed out once they
 * make up this fraction of it. */
#define WASTE_SHARE 4

struct record {
	uint64_t time;
	uint32_t *owner; /* It holds the record's offset plus one. Null if there is none. */
	int tid;
	uint32_t count, flags, below_sp;
	struct packed_word {
		uint32_t kind : 2;
		uint32_t distance : 30; /* From the word before it. */
		uint32_t value;
	} words[];
};

static struct {
	struct area records;
	size_t used, wasted;
} stacks;

static struct record *record_at(size_t offset)
{
	return (struct record *)((char *)stacks.records.at + offset);
}

static size_t size_for(size_t words)
{
	const size_t size = sizeof(struct record) + words * sizeof(struct packed_word);

	return size + -size % _Alignof(struct record);
}

static void squeeze(void)
{
	size_t kept = 0;

	for (size_t at = 0, size; at < stacks.used; at += size) {
		const struct record *record = record_at(at);

		size = size_for(record->count);
		if (record->owner) {
			*record->owner = (uint32_t)kept + 1;
			__builtin_memmove(record_at(kept), record, size);
			kept += size;
		}
	}
	stacks.used = kept;
	stacks.wasted = 0;
}

void guard_stacks_keep(struct place *place, enum place_event event,
		       const struct captured_stack *stack)
{
	uint32_t *owner = &place->stacks[event];

	if (*owner) {
		record_at(*owner - 1)->owner = NULL;
		stacks.wasted += size_for(record_at(*owner - 1)->count);
		*owner = 0;
	}
	if (!stack)
		return;

	const size_t size = size_for(stack->count);

	if (stacks.used + size > stacks.records.size && stacks.wasted >= stacks.used / WASTE_SHARE)
		squeeze();
	if (stacks.used + size > UINT32_MAX - 1 ||
	    !area_reserve(&stacks.records, stacks.used + size))
		return;

	struct record *record = record_at(stacks.used);
	uintptr_t address = stack->count ? stack->words->address : stack->sp;

	*record = (struct record){ .time = sys_now(),
				   .owner = owner,
				   .tid = this_thread.tid,
				   .count = (uint32_t)stack->count,
				   .flags = stack->flags,
				   .below_sp = (uint32_t)(stack->sp - address) };
	for (size_t i = 0; i < stack->count; address = stack->words[i++].address)
		record->words[i] =
			(struct packed_word){ stack->words[i].kind & 3,
					      (stack->words[i].address - address) & 0x3fffffff,
					      stack->words[i].value };
	*owner = (uint32_t)stacks.used + 1;
	stacks.used += size;
}

bool guard_stacks_expand(const struct place *place, enum place_event event, uintptr_t top,
			 struct captured_stack *stack, struct guard_moment *moment)
{
	if (!place->stacks[event])
		return false;

	const struct record *record = record_at(place->stacks[event] - 1);

	for (size_t i = record->count; i--; top -= record->words[i].distance)
		stack->words[i] = (struct captured_word){ top, record->words[i].kind,
							  record->words[i].value };
	stack->count = record->count;
	stack->sp = top + record->below_sp;
	stack->flags = record->flags;
	*moment = (struct guard_moment){ record->time, record->tid };
	return true;
}
