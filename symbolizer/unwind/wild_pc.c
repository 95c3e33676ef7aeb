/*
 * A call through a bad pointer leaves its return address where any function finds its own. But a
 * return through an overwritten stack also ends in no code, and the link register, or the word at
 * sp, then holds an address that is stale. To follow that would invent callers.
 */
#include "unwind/wild_pc.h"

#include "unwind/tail_calls.h"

/* The rule of a function's first instruction. */
static const struct frame_rule *entry_rule(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	struct frame_rule rule = { .cfa_register = arch->sp,
				   .cfa_offset = arch->link ? 0 : arch->word_size,
				   .return_register = arch->link ?: arch->pc };

	if (!arch->link)
		rule.registers[arch->pc] = (struct register_rule){ PLACE_STACK, -arch->word_size };
	return pool_intern_bytes(&walk->unwinder->cache.pool, &rule, sizeof(rule));
}

static bool find_return_address(struct walk *walk, uint64_t *address)
{
	const unsigned link = walk->arch->link;

	if (!(walk->interrupted->known >> walk->arch->sp & 1))
		return false;
	if (!link)
		return read_word(walk, walk->sp, address);
	*address = walk->interrupted->values[link];
	return walk->interrupted->known >> link & 1;
}

/* Whether the call before `caller` can have jumped to the pc itself. */
static bool calls_pc(const struct walk *walk, const struct address_info *caller)
{
	const struct arch *arch = walk->arch;
	const struct registers *registers = walk->interrupted;
	const uint64_t ignored = arch->thumb_bit ? 3 : 0;
	unsigned number;

	if (caller->call != CALL_INDIRECT)
		return false;
	if (!arch->link)
		return true;
	return arch->call_register(module_binary(caller->region->code->module),
				   caller->query.vaddr + 1, caller->query.mode, &number) &&
	       registers->known >> number & 1 &&
	       (registers->values[number] | ignored) == (walk->key.pc | ignored);
}

enum ending wild_pc_leave(struct walk *walk)
{
	const size_t depth = walk->unwinder->frames.count;
	const bool may_have_returned = depth > 1 || !walk->is_not_by_return;
	uint64_t address;

	if (!find_return_address(walk, &address))
		return ENDING_NO_CODE;

	const struct address_key key = key_of_return(walk->arch, address);
	struct address_info *caller = info_at(walk, key);

	if (!caller || caller->call == CALL_NONE)
		return ENDING_NO_CODE;
	/* The file would be asked for, if only the stack were known to pass through it. */
	if (!caller->region->code || !module_binary(caller->region->code->module))
		return ENDING_NO_CODE;

	const bool is_direct_way = calls_pc(walk, caller);
	const struct frame_rule *rule = entry_rule(walk);

	if (!is_direct_way && caller->call == CALL_DIRECT &&
	    !tail_calls_to_anywhere(&walk->unwinder->cache, caller,
				    &recent_frame(walk, 0)->tail_frames))
		return ENDING_NO_CODE;
	if ((may_have_returned || !is_direct_way) && !walk->unproven.depth)
		walk->unproven =
			(struct unproven_frames){ depth, may_have_returned && !is_direct_way };
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	walk->sp += (uint64_t)rule->cfa_offset;
	*PUSH(walk->unwinder->applied) = (struct applied_rule){ .rule = rule, .cfa = walk->sp };
	walk->spent |= 1u << rule->return_register;
	walk->key = key;
	walk->info = caller;
	return ENDING_WHOLE;
}

struct unwound_frame wild_pc_link(const struct walk_task *task)
{
	const struct registers *registers = &task->thread->registers;
	const unsigned link = task->arch->link;
	const struct address_key key = key_of_return(task->arch, registers->values[link]);
	const struct address_info *info =
		link && registers->known >> link & 1
			? address_info_at(&task->unwinder->cache, task->space, task->arch, key)
			: NULL;

	if (!info || !info->region->code || info->call == CALL_NONE)
		return (struct unwound_frame){ 0 };
	return (struct unwound_frame){ .pc = info->pc,
				       .region = info->region,
				       .address_id = info->id,
				       .is_return = true,
				       .thumb = key.mode == MODE_THUMB };
}

enum ending wild_pc_settle(struct walk *walk, enum ending ending)
{
	const struct unproven_frames unproven = walk->unproven;

	if (!unproven.depth || (ending == ENDING_WHOLE &&
				(!unproven.needs_direct_call ||
				 frames_call_directly(walk->unwinder->frames, unproven.depth + 1))))
		return ending;
	walk->unwinder->frames.count = unproven.depth;
	recent_frame(walk, 0)->tail_frames = NULL;
	return ENDING_NO_CODE;
}
