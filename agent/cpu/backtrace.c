/* ProfilerGetStackTrace. It keeps no state, so it works while no profile is being recorded. */
#include "core/sys.h"
#include "core/walk.h"

#define RULES 2

struct backtrace_caller {
	uintptr_t fp[2], sp, lr;
};

struct live_walk {
	struct walk walk;
	uintptr_t wanted, start, end;
	struct loaded_elf elf;
};

/* Called by ProfilerGetStackTrace, in entry.S. */
int backtrace_take(void **result, int max_depth, int skip_count, const void *context,
		   const struct backtrace_caller *caller);

static bool consider(const struct maps_entry *mapping, void *arg)
{
	struct live_walk *live = arg;

	if (live->wanted >= mapping->start && live->wanted < mapping->end &&
	    loaded_elf_read(live->walk.peek, mapping, &live->elf) == LOADED_ELF_CODE) {
		live->start = mapping->start;
		live->end = mapping->end;
	}
	return mapping->end <= live->wanted;
}

static const struct loaded_elf *find_code(struct walk *walk, uintptr_t pc)
{
	struct live_walk *live = (struct live_walk *)walk;
	char buffer[256];

	if (pc < live->start || pc >= live->end) {
		live->wanted = pc;
		live->end = 0;
		maps_visit(buffer, sizeof(buffer), MAPS_CODE, consider, live);
	}
	return live->end ? &live->elf : NULL;
}

static uintptr_t read_stack(struct walk *walk, uintptr_t address)
{
	uintptr_t value;

	return peek_read(walk->peek, address, &value, sizeof(value)) ? value : 0;
}

static struct walk_frame first_frame(const void *context, const struct backtrace_caller *caller)
{
	struct snapshot snapshot;

	if (!context)
		return (struct walk_frame){ .pc = caller->lr,
					    .sp = caller->sp,
					    .fp = { caller->fp[0], caller->fp[1] } };
	machine_read_context(context, &snapshot);
	return walk_start(&snapshot);
}

int backtrace_take(void **result, int max_depth, int skip_count, const void *context,
		   const struct backtrace_caller *caller)
{
	struct walk_frame frame = first_frame(context, caller);
	struct walk_rule rules[RULES] = { 0 };
	struct peek peek;
	struct live_walk live = { .walk = { .peek = &peek,
					    .find_code = find_code,
					    .read_stack = read_stack,
					    .rules = rules,
					    .rule_mask = RULES - 1 } };
	int depth = 0;

	peek_open(&peek);
	while (depth < max_depth) {
		if (skip_count > 0)
			skip_count--;
		else
			result[depth++] = (void *)(frame.pc & ~MACHINE_THUMB_BIT);
		if (!walk_step(&live.walk, &frame))
			break;
	}
	peek_close(&peek);
	return depth;
}
