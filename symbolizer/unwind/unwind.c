#include "unwind/unwind.h"

#include <string.h>

#include "unwind/site.h"

struct registers {
	uint32_t known;
	uint64_t values[RULE_REGISTERS];
};

/* Few of a caller's registers are ever needed, so they are not restored at each step. They are
 * worked out from those of the last interrupted frame, and the rules that were applied since. */
struct walk {
	struct unwinder *unwinder;
	const struct arch *arch;
	struct stack_words words;
	struct registers interrupted;
	struct site_key key;
	struct site *site;
	uint64_t sp;
	size_t next_word; /* The one after the last return address. */
};

static struct site_key key_of_return(const struct arch *arch, uint64_t address)
{
	return (struct site_key){ code_address(arch, address), mode_of(arch, address), false,
				  FLAGS_UNKNOWN };
}

static struct unwound_frame *add_frame(struct unwinder *unwinder, struct site *site,
				       struct site_key key)
{
	struct unwound_frame *frame = PUSH(unwinder->frames);

	frame->pc = site ? site->pc : key.pc;
	frame->region = site ? site->region : NULL;
	frame->note = site ? &site->note : NULL;
	frame->is_return = !key.interrupted && !(site && site->sigreturn);
	frame->thumb = key.mode == MODE_THUMB;
	return frame;
}

/* With `back` 0, it is the one whose caller is being sought. */
static struct unwound_frame *recent_frame(const struct walk *walk, size_t back)
{
	return &walk->unwinder->frames.at[walk->unwinder->frames.count - 1 - back];
}

static bool find_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	for (size_t back = 0;
	     back < walk->unwinder->frames.count && address < recent_frame(walk, back)->sp; back++)
		recent_frame(walk, back)->looks_inward = true;
	return stack_words_find(walk->words, address, value);
}

/* Each frame lies just above the last, so going on from there is quicker than a search. */
static bool read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
	const struct stack_word *words = walk->words.at;
	size_t next = walk->next_word;

	while (next < walk->words.count && words[next].address < address)
		next++;
	if (next == walk->words.count || words[next].address != address || address < walk->sp)
		return find_word(walk, address, value);
	*value = words[next].value;
	walk->next_word = next + 1;
	return true;
}

/* False unless the rule has the register on the stack. `level` counts the rules before this one. */
static inline bool find_slot(const struct walk *walk, size_t level,
			     const struct applied_rule *applied, unsigned number, uint64_t *address)
{
	const struct register_rule how = applied->rule->registers[number];

	*address = (how.place == PLACE_STACK ? applied->cfa : applied->slots) +
		   (uint64_t)(int64_t)how.value;
	if (how.place != PLACE_STACK && how.place != PLACE_SLOT)
		return false;
	/* Tables may still name a slot that an interrupted epilogue has already popped. */
	return level || *address >= walk->interrupted.values[walk->arch->sp] ||
	       (how.place == PLACE_SLOT && !applied->slots);
}

static bool read_register(struct walk *walk, unsigned number, uint64_t *value)
{
	for (size_t level = walk->unwinder->applied.count, back = 0; level--; back++) {
		const struct applied_rule *applied = &walk->unwinder->applied.at[level];
		struct register_rule how = applied->rule->registers[number];
		uint64_t slot;

		recent_frame(walk, back)->looks_inward = true;
		*value = applied->cfa;
		if (number == walk->arch->sp)
			return true;
		if (!(walk->arch->preserved >> number & 1) || how.place == PLACE_LOST)
			return false;
		if (find_slot(walk, level, applied, number, &slot))
			return find_word(walk, slot, value);
		if (how.place == PLACE_REGISTER)
			number = (unsigned)how.value;
	}
	*value = walk->interrupted.values[number];
	return walk->interrupted.known >> number & 1;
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

/* Fills in the addresses that `applied->rule` counts from. */
static inline bool locate_frame(struct walk *walk, struct applied_rule *applied)
{
	const struct frame_rule *rule = applied->rule;

	if (!read_base(walk, rule->cfa_register, &applied->cfa) ||
	    (rule->cfa_is_loaded &&
	     !find_word(walk, applied->cfa + (uint64_t)(int64_t)rule->cfa_slot, &applied->cfa)))
		return false;
	applied->cfa += (uint64_t)(int64_t)rule->cfa_offset;
	if (rule->has_slot_register && !read_base(walk, rule->slot_register, &applied->slots))
		applied->slots = 0;
	return true;
}

/* The site that `address` returns to, if the call before it can lead here. */
static struct site *find_caller(struct walk *walk, uint64_t address)
{
	struct unwinder *unwinder = walk->unwinder;
	struct site *callee = walk->site;

	if (callee->last_caller.address == address &&
	    callee->last_caller.layout == unwinder->layout)
		return callee->last_caller.site;

	struct site *site = site_at(unwinder, walk->arch, key_of_return(walk->arch, address));

	if (!site || !(site->sigreturn || site_calls(unwinder, site, callee)))
		return NULL;
	callee->last_caller = (struct known_caller){ address, unwinder->layout, site };
	return site;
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

	struct site *site = find_caller(walk, address);

	if (!site)
		return ENDING_DOUBT;
	*PUSH(walk->unwinder->applied) = applied;
	walk->key = key_of_return(arch, address);
	walk->site = site;
	walk->sp = applied.cfa;
	return ENDING_WHOLE;
}

static enum ending cross_signal_frame(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	uint64_t saved = walk->sp + walk->site->sigreturn->registers_at;
	/* The saved status register is no address, so the snapshot does not have it. */
	struct site_key key = { 0, arch->thumb_bit ? MODE_UNKNOWN : MODE_PLAIN, true,
				FLAGS_UNKNOWN };
	struct registers frame = { 0 };

	for (unsigned i = 0; i < arch->signal_register_count; i++, saved += arch->word_size) {
		const unsigned number = arch->signal_registers[i];

		if (stack_words_find(walk->words, saved, &frame.values[number]))
			frame.known |= 1u << number;
	}
	if (!stack_words_find(walk->words, saved, &key.pc))
		return ENDING_NOT_SAVED;
	if (frame.known >> arch->sp & 1 && frame.values[arch->sp] <= walk->sp)
		return ENDING_DOUBT;
	walk->site = site_at(walk->unwinder, arch, key);
	walk->key = key;
	walk->interrupted = frame;
	walk->sp = frame.values[arch->sp];
	walk->unwinder->applied.count = 0;
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	return walk->site ? ENDING_WHOLE : ENDING_DOUBT;
}

/* Returns ENDING_WHOLE if it moved to the caller, or if there is none, which sets `*done`. */
static enum ending step(struct walk *walk, bool *done)
{
	struct site *site = walk->site;
	enum ending ending = site->region->code ? ENDING_NO_RULE : ENDING_NO_CODE;

	*done = site->is_entry;
	if (*done)
		return ENDING_WHOLE;
	/* A handler on an alternate stack has interrupted code whose stack was not saved. */
	if (!(walk->interrupted.known >> walk->arch->sp & 1))
		return ENDING_NOT_SAVED;
	if (site->sigreturn)
		return cross_signal_frame(walk);
	for (unsigned i = 0; i < site->asked || site_ask(walk->unwinder, walk->arch, site, i);
	     i++) {
		*done = site->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (site->answers[i].finding == FINDING_NONE)
			continue;
		ending = apply(walk, site->answers[i].rule);
		if (ending == ENDING_WHOLE) {
			recent_frame(walk, 0)->method = (uint8_t)site->answers[i].method;
			break;
		}
	}
	return ending;
}

static enum ending walk_out(struct walk *walk, struct trail *trail)
{
	struct unwinder *unwinder = walk->unwinder;

	for (;;) {
		bool done;

		add_frame(unwinder, walk->site, walk->key)->sp = walk->sp;
		if (!walk->site)
			return ENDING_NO_CODE;
		if (!walk->arch->at_calls->ask || unwinder->frames.count == UNWIND_MAX_DEPTH)
			return ENDING_NO_RULE;
		/* An interrupted frame's caller may be in a register. */
		if (!walk->key.interrupted && trail_join(trail, &unwinder->frames))
			return trail->ending;

		enum ending ending = step(walk, &done);

		if (ending != ENDING_WHOLE || done)
			return ending;
	}
}

void unwind_nothing(struct unwinder *unwinder)
{
	if (unwinder->owner) {
		frame_list spare = unwinder->owner->frames;

		unwinder->owner->frames = unwinder->frames;
		unwinder->frames = spare;
		unwinder->owner = NULL;
	}
	unwinder->frames.count = unwinder->applied.count = 0;
	memset(unwinder->steps, 0, sizeof(unwinder->steps));
}

enum ending unwind_snapshot(struct unwinder *unwinder, const struct arch *arch,
			    const struct snapshot *snapshot, struct stack_words words)
{
	struct walk walk = {
		.unwinder = unwinder,
		.arch = arch,
		.words = words,
		.sp = snapshot->sp,
		.interrupted.known = snapshot->known,
		.key = { snapshot->pc, snapshot->flags & SAMPLE_THUMB ? MODE_THUMB : MODE_PLAIN,
			 true, arch->thumb_bit ? (uint8_t)snapshot->condition : FLAGS_UNKNOWN },
	};

	unwind_nothing(unwinder);
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		walk.interrupted.values[__builtin_ctz(left)] =
			snapshot->registers[__builtin_ctz(left)];
	walk.interrupted.values[arch->sp] = snapshot->sp;
	walk.interrupted.known |= 1u << arch->sp;
	walk.site = site_at(unwinder, arch, walk.key);

	struct trail *trail = unwinder->owner = &unwinder->trails[snapshot->context];

	trail_begin(trail, unwinder->layout, words);
	trail->ending = walk_out(&walk, trail);
	for (size_t i = 0; i + 1 < unwinder->frames.count; i++)
		unwinder->steps[unwinder->frames.at[i].method]++;
	return trail->ending;
}

/* gperftools' ARM unwinders drop the Thumb bit, or do not, by which one was built in. */
static struct site *recorded_return(struct unwinder *unwinder, const struct arch *arch,
				    uint64_t address, struct site_key *key)
{
	struct site *site = NULL;

	for (int thumb = arch->thumb_bit; thumb >= 0; thumb--) {
		*key = key_of_return(arch, address | (uint64_t)thumb);
		site = site_at(unwinder, arch, *key);
		if (site && (site->call != CALL_NONE || site->sigreturn))
			return site;
	}
	return NULL;
}

static bool is_outermost(struct unwinder *unwinder, const struct arch *arch, struct site *site)
{
	for (unsigned i = 0; !site->query.interrupted && site_ask(unwinder, arch, site, i); i++)
		if (site->answers[i].finding)
			return site->is_entry || site->answers[i].finding == FINDING_OUTERMOST;
	return site->is_entry;
}

enum ending unwind_recorded(struct unwinder *unwinder, const struct arch *arch, const uint64_t *pcs,
			    size_t depth, bool starts_interrupted)
{
	struct site_key key;
	struct site *site = starts_interrupted ? NULL : recorded_return(unwinder, arch, *pcs, &key);

	if (!site) {
		key = (struct site_key){ code_address(arch, *pcs), MODE_UNKNOWN, starts_interrupted,
					 FLAGS_UNKNOWN };
		site = site_at(unwinder, arch, key);
	}
	unwind_nothing(unwinder);
	add_frame(unwinder, site, key);
	for (size_t i = 1; i < MIN(depth, UNWIND_MAX_DEPTH); i++) {
		struct site *callee = site;
		bool interrupted = callee && callee->sigreturn;

		if (interrupted) {
			key = (struct site_key){ pcs[i], MODE_UNKNOWN, true, FLAGS_UNKNOWN };
			site = site_at(unwinder, arch, key);
		} else {
			site = recorded_return(unwinder, arch, pcs[i], &key);
		}
		/* With no list of mappings nothing can be checked, and nothing is named either. */
		if (!site && !unwinder->frames.at->region && !callee)
			key = key_of_return(arch, pcs[i]);
		else if (!site || (callee && !interrupted && !site->sigreturn &&
				   !site_calls(unwinder, site, callee)))
			return ENDING_DOUBT;
		add_frame(unwinder, site, key);
	}
	if (site && !site->region->code && depth > 1)
		return ENDING_NO_CODE;
	return site && is_outermost(unwinder, arch, site) ? ENDING_WHOLE : ENDING_RECORDED;
}

void unwinder_deinit(struct unwinder *unwinder)
{
	for (size_t i = 0; i < COUNT_OF(unwinder->trails); i++)
		trail_deinit(&unwinder->trails[i]);
	RELEASE(unwinder->frames);
	RELEASE(unwinder->applied);
	RELEASE(unwinder->codes);
	map_deinit(&unwinder->calls);
	map_deinit(&unwinder->sites);
	pool_deinit(&unwinder->pool);
}
