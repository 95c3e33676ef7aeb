/* The quick way up a stack: steps out of frames of a fixed size, to callers that are known. */
#include "unwind/tail_calls.h"
#include "unwind/walk.h"

/* Null unless the call before the return address can lead to `callee`. */
static const struct known_caller *check_caller(const struct walk *walk, struct address_info *callee,
					       uint64_t address, struct known_call *known)
{
	struct address_cache *cache = &walk->unwinder->cache;
	struct address_info *info = info_at(walk, key_of_return(walk->arch, address));

	if (!info || !(info->sigreturn || address_calls(cache, info, callee)))
		return NULL;
	*known = (struct known_call){ callee,
				      { address, walk->space->version, info,
					tail_calls_between(cache, walk->space, info, callee) } };
	return &known->caller;
}

static inline const struct known_caller *find_caller(const struct walk *walk,
						     struct address_info *callee, uint64_t address)
{
	struct known_call *known = known_call_in(walk->unwinder->calls, callee, address);

	return is_known_call(known, walk->space, callee, address)
		       ? &known->caller
		       : check_caller(walk, callee, address, known);
}

struct address_info *walk_find_caller(struct walk *walk, uint64_t address)
{
	const struct known_caller *caller = find_caller(walk, walk->info, address);

	if (caller)
		walk->caller = *caller;
	return caller ? caller->info : NULL;
}

void walk_note_plain_step(const struct walk *walk, struct address_info *info,
			  const struct method_answer *answer)
{
	const struct frame_rule *rule = answer->rule;
	const struct register_rule link = rule->registers[rule->return_register];
	const int64_t link_at = (int64_t)rule->cfa_offset + link.value;
	const bool is_in_register = link.place == PLACE_UNCHANGED && info->query.interrupted;

	if (rule->cfa_register != walk->arch->sp || rule->cfa_is_loaded || rule->stretch ||
	    rule->has_slot_register || rule->cfa_is_lower_bound ||
	    rule->registers[walk->arch->sp].place == PLACE_STACK ||
	    rule->cfa_offset < !is_in_register ||
	    !(is_in_register || (link.place == PLACE_STACK && link_at >= 0)))
		return;
	info->plain = (struct plain_step){ rule,
					   (uint32_t)rule->cfa_offset,
					   (uint32_t)link_at,
					   (uint8_t)rule->return_register,
					   (uint8_t)answer->method,
					   is_in_register };
}

static inline bool read_return_address(const struct walk *walk, const struct plain_step *step,
				       uint64_t sp, uint64_t *address)
{
	if (!step->is_in_register)
		return walk->memory->read_word(walk->memory, sp + step->link_at, address);
	*address = walk->interrupted->values[step->link_register];
	return !walk->unwinder->applied.count &&
	       walk->interrupted->known >> step->link_register & 1 &&
	       code_address(walk->arch, *address) != walk->key.pc;
}

bool walk_step_plainly(struct walk *walk, size_t depth, uint64_t highest_sp)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct arch *arch = walk->arch;
	const uint64_t misaligned = arch->word_size - 1u;
	struct address_info *info = walk->info;
	struct unwound_frame *frame = recent_frame(walk, 0);
	uint64_t sp = walk->sp, address = 0, next;
	bool has_moved = false;

	if (walk->sp_is_lower_bound || !(walk->interrupted->known >> arch->sp & 1) ||
	    sp < walk->interrupted->values[arch->sp])
		return false;
	for (;;) {
		const struct plain_step *step = &info->plain;
		const uint64_t cfa = sp + step->size;
		const struct known_caller *caller;

		if (cfa < sp || cfa & misaligned || !read_return_address(walk, step, sp, &next) ||
		    !(caller = find_caller(walk, info, next))) {
			unwinder->frames.count -= has_moved;
			break;
		}

		struct applied_rule *applied = PUSH(unwinder->applied);

		applied->rule = step->rule;
		applied->cfa = cfa;
		frame->method = step->method;
		frame->tail_frames = caller->tail_frames;
		walk->spent |= 1u << step->link_register;
		has_moved = true;
		address = next;
		info = caller->info;
		sp = cfa;
		if (!info->plain.rule || sp > highest_sp || unwinder->frames.count + 1 >= depth)
			break;
		frame = add_frame(unwinder, info, key_of_return(arch, address));
		frame->sp = sp;
	}
	if (has_moved) {
		walk->key = key_of_return(arch, address);
		walk->info = info;
		walk->sp = sp;
	}
	return has_moved;
}
