#include "arch/x86_64/reach.h"

#include "arch/x86_64/decode.h"
#include "base/map.h"

#define MAX_STEPS 65536

struct arrival {
	uint64_t vaddr;
	enum reach how;
};

enum reach x86_reach(const struct elf_file *file, const struct span *routine, uint64_t vaddr)
{
	VECTOR(struct arrival) waiting = { 0 };
	struct map seen = { 0 };
	enum reach best = REACH_NONE;

	*PUSH(waiting) = (struct arrival){ routine->start, REACH_ONWARD };
	while (waiting.count && best != REACH_ONWARD && seen.count < MAX_STEPS) {
		const struct arrival at = waiting.at[--waiting.count];
		struct x86_instruction step;

		if (at.vaddr < routine->start || at.vaddr >= routine->end ||
		    !map_add(&seen, at.vaddr, at.how) || !x86_decode(file, at.vaddr, &step))
			continue;
		if (vaddr >= at.vaddr && vaddr < step.next)
			best = MAX(best, at.how);
		if (step.flow == X86_BRANCH || step.flow == X86_JUMP)
			*PUSH(waiting) = (struct arrival){ step.target, step.flow == X86_JUMP
										? REACH_BY_JUMP
										: REACH_ONWARD };
		/* A call may never return, so that what follows it is another routine. */
		if (step.flow == X86_ONWARD || step.flow == X86_BRANCH || step.flow == X86_CALL)
			*PUSH(waiting) =
				(struct arrival){ step.next, step.flow == X86_CALL ? REACH_BY_JUMP
							     : step.is_padding     ? at.how
										   : REACH_ONWARD };
	}
	RELEASE(waiting);
	map_deinit(&seen);
	return best;
}
