#include "unwind/unwind.h"

#include "unwind/address_info.h"

struct applied_rule {
	const struct frame_rule *rule;
	uint64_t cfa;
	uint64_t slots; /* The value of the rule's `slot_register`, or 0. */
};

struct unwinder {
	struct address_cache cache;
	frame_list frames;                   /* Of the stack that is being unwound. */
	VECTOR(struct applied_rule) applied; /* Since its last interrupted frame. */
};

/* Few of a caller's registers are ever needed, so they are not restored at each step. They are
 * worked out on demand, from the last interrupted frame's registers and the rules applied since. */
struct walk {
	struct unwinder *unwinder;
	const struct address_space *space;
	const struct arch *arch;
	struct stack_memory *memory;
	const struct registers *interrupted;
	struct registers *from_signal; /* Room for those that a signal frame holds. */
	/* The frame whose caller is being sought. */
	struct address_key key;
	struct address_info *info;
	uint64_t sp;
};

struct unwinder *unwinder_open(void)
{
	return allocate(1, sizeof(struct unwinder));
}

void unwinder_close(struct unwinder *unwinder)
{
	address_cache_deinit(&unwinder->cache);
	RELEASE(unwinder->frames);
	RELEASE(unwinder->applied);
	free(unwinder);
}

static struct address_info *info_at(const struct walk *walk, struct address_key key)
{
	return address_info_at(&walk->unwinder->cache, walk->space, walk->arch, key);
}

static struct address_key key_of_return(const struct arch *arch, uint64_t address)
{
	return (struct address_key){ code_address(arch, address), mode_of(arch, address), false,
				     FLAGS_UNKNOWN };
}

static struct unwound_frame *add_frame(struct unwinder *unwinder, struct address_info *info,
				       struct address_key key)
{
	struct unwound_frame *frame = PUSH(unwinder->frames);

	frame->pc = info ? info->pc : key.pc;
	frame->region = info ? info->region : NULL;
	frame->address_id = info ? info->id : NO_ADDRESS_ID;
	frame->is_return = !key.interrupted && !(info && info->sigreturn);
	frame->thumb = key.mode == MODE_THUMB;
	return frame;
}

/* Counts back from the frame whose caller is being sought, which is 0. */
static struct unwound_frame *recent_frame(const struct walk *walk, size_t back)
{
	return &walk->unwinder->frames.at[walk->unwinder->frames.count - 1 - back];
}

static inline bool read_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	for (size_t back = 0;
	     back < walk->unwinder->frames.count && address < recent_frame(walk, back)->sp; back++)
		recent_frame(walk, back)->needs_callees = true;
	return walk->memory->read_word(walk->memory, address, value);
}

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

static bool read_register(struct walk *walk, unsigned number, uint64_t *value)
{
	for (size_t level = walk->unwinder->applied.count, back = 0; level--; back++) {
		const struct applied_rule *applied = &walk->unwinder->applied.at[level];
		struct register_rule how = applied->rule->registers[number];
		uint64_t slot;

		recent_frame(walk, back)->needs_callees = true;
		*value = applied->cfa;
		if (number == walk->arch->sp)
			return true;
		if (!(walk->arch->preserved >> number & 1) || how.place == PLACE_LOST)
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
	return how.place != PLACE_LOST &&
	       read_register(walk, how.place == PLACE_REGISTER ? (unsigned)how.value : number,
			     value);
}

static inline bool read_base(struct walk *walk, unsigned number, uint64_t *value)
{
	*value = walk->sp;
	return number == walk->arch->sp || read_register(walk, number, value);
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

/* Returns null unless the call before the return address can lead to the present frame. */
static struct address_info *find_caller(struct walk *walk, uint64_t address)
{
	struct address_info *callee = walk->info;

	if (callee->last_caller.address == address &&
	    callee->last_caller.space_version == walk->space->version)
		return callee->last_caller.info;

	struct address_info *info = info_at(walk, key_of_return(walk->arch, address));

	if (!info || !(info->sigreturn || address_calls(&walk->unwinder->cache, info, callee)))
		return NULL;
	callee->last_caller = (struct known_caller){ address, walk->space->version, info };
	return info;
}

/* Moves to the caller that `rule` gives, if that passes every check. */
static enum ending apply(struct walk *walk, const struct frame_rule *rule)
{
	const struct arch *arch = walk->arch;
	const bool interrupted = walk->key.interrupted;
	struct applied_rule applied = { .rule = rule };
	uint64_t address, sp;

	if (!locate_frame(walk, &applied) ||
	    !recover(walk, &applied, rule->return_register, &address))
		return ENDING_NOT_SAVED;
	/* Only a function that has made no call can have no frame. */
	if (applied.cfa < walk->sp + !interrupted || applied.cfa & (arch->word_size - 1))
		return ENDING_DOUBT;
	/* While an exception unwinds, the runtime rewrites the registers that it saved. */
	if (rule->registers[arch->sp].place == PLACE_STACK &&
	    (!recover(walk, &applied, arch->sp, &sp) || (sp != applied.cfa && !interrupted)))
		return ENDING_DOUBT;

	struct address_info *info = find_caller(walk, address);

	if (!info)
		return ENDING_DOUBT;
	*PUSH(walk->unwinder->applied) = applied;
	walk->key = key_of_return(arch, address);
	walk->info = info;
	walk->sp = applied.cfa;
	return ENDING_WHOLE;
}

static enum ending cross_signal_frame(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	uint64_t saved = walk->sp + walk->info->sigreturn->registers_at;
	/* The saved status register gives the mode, but a sparse snapshot holds only addresses. */
	struct address_key key = { 0, arch->thumb_bit ? MODE_UNKNOWN : MODE_PLAIN, true,
				   FLAGS_UNKNOWN };
	struct registers frame = { 0 };
	struct stack_memory *memory = walk->memory;

	for (unsigned i = 0; i < arch->signal_register_count; i++, saved += arch->word_size) {
		const unsigned number = arch->signal_registers[i];

		if (memory->read_word(memory, saved, &frame.values[number]))
			frame.known |= 1u << number;
	}
	if (!memory->read_word(memory, saved, &key.pc))
		return ENDING_NOT_SAVED;
	if (frame.known >> arch->sp & 1 && frame.values[arch->sp] <= walk->sp)
		return ENDING_DOUBT;
	walk->info = info_at(walk, key);
	walk->key = key;
	*walk->from_signal = frame;
	walk->interrupted = walk->from_signal;
	walk->sp = frame.values[arch->sp];
	walk->unwinder->applied.count = 0;
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	return walk->info ? ENDING_WHOLE : ENDING_DOUBT;
}

/* Moves to the caller and returns ENDING_WHOLE, or else says why it cannot. At the outermost frame
 * it sets `*done` and returns ENDING_WHOLE too. */
static enum ending step(struct walk *walk, bool *done)
{
	struct address_info *info = walk->info;
	enum ending ending = info->region->code ? ENDING_NO_RULE : ENDING_NO_CODE;

	*done = info->is_entry;
	if (*done)
		return ENDING_WHOLE;
	/* A handler on an alternate stack has interrupted code whose stack was not saved. */
	if (!(walk->interrupted->known >> walk->arch->sp & 1))
		return ENDING_NOT_SAVED;
	if (info->sigreturn)
		return cross_signal_frame(walk);
	for (unsigned i = 0;
	     i < info->answer_count || address_ask(&walk->unwinder->cache, walk->arch, info, i);
	     i++) {
		*done = info->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (info->answers[i].finding == FINDING_NONE)
			continue;
		ending = apply(walk, info->answers[i].rule);
		if (ending == ENDING_WHOLE) {
			recent_frame(walk, 0)->method = (uint8_t)info->answers[i].method;
			break;
		}
	}
	return ending;
}

/* Sets `*reused` if the outer frames could be taken from `previous`. */
static enum ending walk_out(struct walk *walk, struct previous_stack *previous, size_t *reused)
{
	struct unwinder *unwinder = walk->unwinder;

	for (;;) {
		bool done;

		add_frame(unwinder, walk->info, walk->key)->sp = walk->sp;
		if (!walk->info)
			return ENDING_NO_CODE;
		if (!walk->arch->at_calls->ask || unwinder->frames.count == UNWIND_MAX_DEPTH)
			return ENDING_NO_RULE;
		/* An interrupted frame is never reused, as its caller may be in a register. */
		if (!walk->key.interrupted &&
		    (*reused = previous_stack_join(previous, &unwinder->frames)))
			return previous->ending;

		enum ending ending = step(walk, &done);

		if (ending != ENDING_WHOLE || done)
			return ending;
	}
}

void unwind_thread(struct unwinder *unwinder, const struct address_space *space,
		   const struct arch *arch, const struct thread_state *thread,
		   struct previous_stack *previous, struct unwound_stack *stack)
{
	struct registers from_signal;
	struct walk walk = { .unwinder = unwinder,
			     .space = space,
			     .arch = arch,
			     .memory = thread->memory,
			     .interrupted = &thread->registers,
			     .from_signal = &from_signal,
			     .key = { thread->pc, thread->mode, true, thread->flags },
			     .sp = thread->registers.values[arch->sp] };
	size_t reused = 0;

	unwinder->frames.count = unwinder->applied.count = 0;
	walk.info = info_at(&walk, walk.key);
	previous_stack_begin(previous, space->version, thread->memory->unchanged_above);

	enum ending ending = walk_out(&walk, previous, &reused);
	const frame_list frames = unwinder->frames;

	*stack = (struct unwound_stack){
		.frames = frames.at, .count = frames.count, .reused = reused, .ending = ending
	};
	for (size_t i = 0; i + 1 < frames.count; i++)
		stack->callers_by_method[frames.at[i].method]++;
	previous_stack_replace(previous, &unwinder->frames, ending);
}

/* Some of gperftools' ARM unwinders drop the Thumb bit, so both modes are tried. */
static struct address_info *recorded_return(const struct walk *walk, uint64_t address,
					    struct address_key *key)
{
	for (int thumb = walk->arch->thumb_bit; thumb >= 0; thumb--) {
		*key = key_of_return(walk->arch, address | (uint64_t)thumb);

		struct address_info *info = info_at(walk, *key);

		if (info && (info->call != CALL_NONE || info->sigreturn))
			return info;
	}
	return NULL;
}

static bool is_outermost(const struct walk *walk, struct address_info *info)
{
	for (unsigned i = 0;
	     !info->query.interrupted && address_ask(&walk->unwinder->cache, walk->arch, info, i);
	     i++)
		if (info->answers[i].finding)
			return info->is_entry || info->answers[i].finding == FINDING_OUTERMOST;
	return info->is_entry;
}

/* Adds the recorded frames, up to the first that fails a check. */
static enum ending check_recorded(const struct walk *walk, struct recorded_stack recorded)
{
	struct unwinder *unwinder = walk->unwinder;
	const uint64_t *pcs = recorded.pcs;
	struct address_key key;
	struct address_info *info =
		recorded.starts_interrupted ? NULL : recorded_return(walk, *pcs, &key);

	if (!info) {
		key = (struct address_key){ code_address(walk->arch, *pcs), MODE_UNKNOWN,
					    recorded.starts_interrupted, FLAGS_UNKNOWN };
		info = info_at(walk, key);
	}
	add_frame(unwinder, info, key);
	for (size_t i = 1; i < MIN(recorded.depth, UNWIND_MAX_DEPTH); i++) {
		struct address_info *callee = info;
		bool interrupted = callee && callee->sigreturn;

		if (interrupted) {
			key = (struct address_key){ pcs[i], MODE_UNKNOWN, true, FLAGS_UNKNOWN };
			info = info_at(walk, key);
		} else {
			info = recorded_return(walk, pcs[i], &key);
		}
		/* With no list of mappings nothing can be checked, and nothing is named either. */
		if (!info && !unwinder->frames.at->region && !callee)
			key = key_of_return(walk->arch, pcs[i]);
		else if (!info || (callee && !interrupted && !info->sigreturn &&
				   !address_calls(&unwinder->cache, info, callee)))
			return ENDING_DOUBT;
		add_frame(unwinder, info, key);
	}
	if (info && !info->region->code && recorded.depth > 1)
		return ENDING_NO_CODE;
	return info && is_outermost(walk, info) ? ENDING_WHOLE : ENDING_RECORDED;
}

void unwind_recorded(struct unwinder *unwinder, const struct address_space *space,
		     const struct arch *arch, struct recorded_stack recorded,
		     struct unwound_stack *stack)
{
	const struct walk walk = { .unwinder = unwinder, .space = space, .arch = arch };

	unwinder->frames.count = 0;

	enum ending ending = check_recorded(&walk, recorded);

	*stack = (struct unwound_stack){ .frames = unwinder->frames.at,
					 .count = unwinder->frames.count,
					 .ending = ending };
}
