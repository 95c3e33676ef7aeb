/* Applies a frame's rule, and checks the caller that it gives. */
#include "dwarf/stretch.h"
#include "unwind/walk.h"

/* Stores the address at which the rule has saved a register. Returns false if the register is not
 * on the stack. `level` counts the rules that were applied before this one. */
static inline bool find_slot(const struct walk *walk, size_t level,
			     const struct applied_rule *applied, unsigned number, uint64_t *address)
{
	const struct register_rule how = applied->rule->registers[number];

	*address = (how.place == PLACE_STACK ? applied->cfa : applied->slots) +
		   (uint64_t)(int64_t)how.value;
	if (how.place != PLACE_STACK && how.place != PLACE_SLOT)
		return false;
	/* Tables may still name a slot that an interrupted epilogue has already popped. */
	return level || *address >= walk->interrupted->values[walk->arch->sp] ||
	       (how.place == PLACE_SLOT && !applied->slots);
}

bool walk_read_register(struct walk *walk, unsigned number, uint32_t preserved, uint64_t *value)
{
	for (size_t level = walk->unwinder->applied.count, back = 0; level--; back++) {
		const struct applied_rule *applied = &walk->unwinder->applied.at[level];
		struct register_rule how = applied->rule->registers[number];
		uint64_t slot;

		recent_frame(walk, back)->needs_callees = true;
		*value = applied->cfa;
		if (number == walk->arch->sp)
			return !applied->rule->cfa_is_lower_bound;
		if (!(preserved >> number & 1) || how.place == PLACE_LOST)
			return false;
		if (find_slot(walk, level, applied, number, &slot))
			return read_word(walk, slot, value);
		if (how.place == PLACE_REGISTER)
			number = (unsigned)how.value;
	}
	*value = walk->interrupted->values[number];
	return walk->interrupted->known >> number & 1;
}

/* The value that a register has in the caller. */
static inline bool recover(struct walk *walk, const struct applied_rule *applied, unsigned number,
			   uint64_t *value)
{
	struct register_rule how = applied->rule->registers[number];
	uint64_t slot;

	if (find_slot(walk, walk->unwinder->applied.count, applied, number, &slot))
		return read_word(walk, slot, value);
	if (how.place != PLACE_REGISTER)
		return how.place != PLACE_LOST &&
		       walk_read_register(walk, number, walk->arch->preserved, value);
	/* Code that keeps a value in a scratch register across a call knows its callees. */
	return walk_read_register(walk, (unsigned)how.value,
				  walk->arch->preserved | (1u << how.value & ~walk->spent), value);
}

static inline bool read_base(struct walk *walk, unsigned number, uint64_t *value)
{
	*value = walk->sp;
	if (number == walk->arch->sp)
		return !walk->sp_is_lower_bound;
	if (walk_read_register(walk, number, walk->arch->preserved, value))
		return true;
	/* A recorder that does not know where the stack ends keeps no pointer beyond its copy. */
	walk->ran_out = true;
	return false;
}

/* Fills in the base addresses that the rule's offsets count from. */
static inline bool locate_frame(struct walk *walk, struct applied_rule *applied)
{
	const struct frame_rule *rule = applied->rule;

	if (!read_base(walk, rule->cfa_register, &applied->cfa) ||
	    (rule->cfa_is_loaded &&
	     !read_word(walk, applied->cfa + (uint64_t)(int64_t)rule->cfa_slot, &applied->cfa)))
		return false;
	applied->cfa += (uint64_t)(int64_t)rule->cfa_offset;
	if (rule->has_slot_register && !read_base(walk, rule->slot_register, &applied->slots))
		applied->slots = 0;
	return true;
}

/* The register that has the return address, as a bit, or 0 if the rule has not moved it to one. */
static uint32_t link_holder(const struct frame_rule *rule)
{
	const struct register_rule link = rule->registers[rule->return_register];

	return link.place == PLACE_REGISTER ? 1u << link.value : 0;
}

/* Fills in `applied` and the return address that its rule gives, if those pass every check. */
static inline enum ending check(struct walk *walk, struct applied_rule *applied, uint64_t *address)
{
	const struct arch *arch = walk->arch;
	const struct frame_rule *rule = applied->rule;
	const bool interrupted = walk->key.interrupted;
	uint64_t sp;

	if (!locate_frame(walk, applied) || !recover(walk, applied, rule->return_register, address))
		return ENDING_NOT_SAVED;
	/* A function that has made a call has a frame, unless a register has its return address. */
	if (applied->cfa < walk->sp + !(interrupted || link_holder(rule) & ~walk->spent) ||
	    applied->cfa & (arch->word_size - 1))
		return ENDING_DOUBT;
	/* A call has just returned here, so the link register is stale. */
	if (applied->cfa == walk->sp && code_address(arch, *address) == walk->key.pc)
		return ENDING_DOUBT;
	/* While an exception unwinds, the runtime rewrites the registers that it saved. */
	if (rule->registers[arch->sp].place == PLACE_STACK &&
	    (!recover(walk, applied, arch->sp, &sp) || (sp != applied->cfa && !interrupted)))
		return ENDING_DOUBT;
	return walk_find_caller(walk, *address) ? ENDING_WHOLE : ENDING_DOUBT;
}

static const struct frame_rule *resolved(struct walk *walk, const struct frame_rule *rule,
					 int32_t bytes)
{
	const struct frame_rule plain = stretch_resolve(rule, bytes);

	return pool_intern_bytes(&walk->unwinder->cache.pool, &plain, sizeof(plain));
}

/* Returns the rule with plain offsets, or null. How far sp was moved to align it is known only if
 * exactly one of the possible amounts gives a caller. */
static const struct frame_rule *without_stretch(struct walk *walk, const struct frame_rule *rule)
{
	const struct frame_rule *found = NULL;

	walk->lacks_vector_length |= rule->stretch == STRETCH_BY_VECTOR && !walk->vector_bytes;
	if (rule->stretch == STRETCH_BY_VECTOR)
		return walk->vector_bytes && walk->vector_bytes <= LONGEST_VECTOR
			       ? resolved(walk, rule,
					  (int32_t)walk->vector_bytes / STRETCHES_PER_VECTOR)
			       : NULL;
	for (int32_t bytes = 0; bytes <= rule->stretch; bytes += walk->arch->word_size) {
		struct applied_rule applied = { .rule = resolved(walk, rule, bytes) };
		uint64_t address;

		if (applied.rule == found || check(walk, &applied, &address) != ENDING_WHOLE)
			continue;
		if (found)
			return NULL;
		found = applied.rule;
	}
	return found;
}

/* The caller has passed walk_find_caller(). */
static void move_to_caller(struct walk *walk, const struct frame_rule *rule,
			   struct applied_rule applied, uint64_t address)
{
	recent_frame(walk, 0)->tail_frames = walk->caller.tail_frames;
	*PUSH(walk->unwinder->applied) = applied;
	walk->key = key_of_return(walk->arch, address);
	walk->info = walk->caller.info;
	walk->sp = applied.cfa;
	walk->sp_is_lower_bound = rule->cfa_is_lower_bound;
	walk->spent |= link_holder(rule) | 1u << rule->return_register;
}

enum ending walk_apply(struct walk *walk, const struct frame_rule *rule)
{
	struct applied_rule applied = { .rule = rule->stretch ? without_stretch(walk, rule)
							      : rule };
	uint64_t address;
	const enum ending ending = applied.rule ? check(walk, &applied, &address) : ENDING_DOUBT;

	if (ending == ENDING_WHOLE)
		move_to_caller(walk, rule, applied, address);
	return ending;
}

/* Where a frame that has made a call has lost it, the registers beside it are lost too. */
enum ending walk_apply_assuming(struct walk *walk, const struct frame_rule *rule, uint64_t address)
{
	struct frame_rule kept = *rule;

	for (uint32_t left = walk->key.interrupted ? 0 : walk->arch->preserved; left;
	     left &= left - 1)
		kept.registers[__builtin_ctz(left)].place = PLACE_LOST;

	struct applied_rule applied = { .rule = pool_intern_bytes(&walk->unwinder->cache.pool,
								  &kept, sizeof(kept)) };

	if (rule->stretch || !locate_frame(walk, &applied))
		return ENDING_NOT_SAVED;
	if (applied.cfa < walk->sp || !walk_find_caller(walk, address))
		return ENDING_DOUBT;
	recent_frame(walk, 0)->method = METHOD_ANALYSIS;
	move_to_caller(walk, rule, applied, address);
	return ENDING_WHOLE;
}
