#include "unwind/unwind.h"

#include <string.h>

#include "unwind/site.h"

/* Where the interrupted registers lie in the kernel's signal frame, from sp at the trampoline. */
#define SIGINFO_SIZE 128
#define ARM_CONTEXT_REGISTERS 32
#define AARCH64_CONTEXT_REGISTERS 184

struct machine {
	unsigned id, word_size, sp;
	uint32_t preserved; /* The registers that a call leaves alone. */
};

struct registers {
	uint32_t known;
	uint64_t values[RULE_REGISTERS];
};

/* Few of a caller's registers are ever needed, so they are not restored at each step. They are
 * worked out from those of the last interrupted frame, and the rules that were applied since. */
struct walk {
	struct unwinder *unwinder;
	struct machine machine;
	struct stack_words words;
	struct registers interrupted;
	struct site_key key;
	struct site *site;
	uint64_t sp;
	size_t next_word; /* The one after the last return address. */
};

static struct site_key key_of_return(unsigned machine, uint64_t address)
{
	bool thumb = machine == EM_ARM && address & 1;

	return (struct site_key){ address - thumb, thumb ? MODE_THUMB : MODE_ARM, false,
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

/* Tables may still name a slot that an interrupted epilogue has already popped. */
static bool is_in_slot(const struct walk *walk, size_t level, struct register_rule how,
		       uint64_t cfa)
{
	return how.place == PLACE_STACK &&
	       (level ||
		cfa + (uint64_t)(int64_t)how.value >= walk->interrupted.values[walk->machine.sp]);
}

static bool read_register(struct walk *walk, unsigned number, uint64_t *value)
{
	for (size_t level = walk->unwinder->applied.count, back = 0; level--; back++) {
		const struct applied_rule *applied = &walk->unwinder->applied.at[level];
		struct register_rule how = applied->rule->registers[number];

		recent_frame(walk, back)->looks_inward = true;
		*value = applied->cfa;
		if (number == walk->machine.sp)
			return true;
		if (!(walk->machine.preserved >> number & 1) || how.place == PLACE_LOST)
			return false;
		if (is_in_slot(walk, level, how, applied->cfa))
			return find_word(walk, applied->cfa + (uint64_t)(int64_t)how.value, value);
		if (how.place == PLACE_REGISTER)
			number = (unsigned)how.value;
	}
	*value = walk->interrupted.values[number];
	return walk->interrupted.known >> number & 1;
}

/* The value that a register has in the caller. */
static inline bool recover(struct walk *walk, const struct frame_rule *rule, uint64_t cfa,
			   unsigned number, uint64_t *value)
{
	struct register_rule how = rule->registers[number];

	if (is_in_slot(walk, walk->unwinder->applied.count, how, cfa))
		return read_word(walk, cfa + (uint64_t)(int64_t)how.value, value);
	return how.place != PLACE_LOST &&
	       read_register(walk, how.place == PLACE_REGISTER ? (unsigned)how.value : number,
			     value);
}

/* The site that `address` returns to, if the call before it can lead here. */
static struct site *find_caller(struct walk *walk, uint64_t address)
{
	struct unwinder *unwinder = walk->unwinder;
	struct site *callee = walk->site;

	if (callee->last_caller.address == address &&
	    callee->last_caller.layout == unwinder->layout)
		return callee->last_caller.site;

	struct site *site =
		site_at(unwinder, walk->machine.id, key_of_return(walk->machine.id, address));

	if (!site || !(site->sigreturn || site_calls(unwinder, site, callee)))
		return NULL;
	callee->last_caller = (struct known_caller){ address, unwinder->layout, site };
	return site;
}

/* Moves to the caller that `rule` gives, if that passes every check. */
static enum ending apply(struct walk *walk, const struct frame_rule *rule, uint64_t sp)
{
	const struct machine *machine = &walk->machine;
	bool interrupted = walk->key.interrupted;
	uint64_t cfa = sp, address;

	if (rule->cfa_register != machine->sp && !read_register(walk, rule->cfa_register, &cfa))
		return ENDING_NOT_SAVED;
	cfa += (uint64_t)(int64_t)rule->cfa_offset;
	if (!recover(walk, rule, cfa, rule->return_register, &address))
		return ENDING_NOT_SAVED;
	/* Only a function that has made no call can have no frame. */
	if (cfa < sp + !interrupted || cfa & (machine->word_size - 1))
		return ENDING_DOUBT;
	/* While an exception unwinds, the runtime rewrites the registers that it saved. */
	if (rule->registers[machine->sp].place == PLACE_STACK &&
	    (!recover(walk, rule, cfa, machine->sp, &sp) || (sp != cfa && !interrupted)))
		return ENDING_DOUBT;

	struct site *site = find_caller(walk, address);

	if (!site)
		return ENDING_DOUBT;
	*PUSH(walk->unwinder->applied) = (struct applied_rule){ rule, cfa };
	walk->key = key_of_return(machine->id, address);
	walk->site = site;
	walk->sp = cfa;
	return ENDING_WHOLE;
}

static enum ending cross_signal_frame(struct walk *walk, uint64_t sp)
{
	const struct machine *machine = &walk->machine;
	bool arm = machine->id == EM_ARM;
	unsigned count = arm ? ARM_PC : RULE_REGISTERS;
	uint64_t saved = sp + (walk->site->sigreturn == SIGRETURN_WITH_INFO ? SIGINFO_SIZE : 0) +
			 (arm ? ARM_CONTEXT_REGISTERS : AARCH64_CONTEXT_REGISTERS);
	/* The saved status register is no address, so the snapshot does not have it. */
	struct site_key key = { 0, arm ? MODE_UNKNOWN : MODE_ARM, true, FLAGS_UNKNOWN };
	struct registers frame = { 0 };

	for (unsigned i = 0; i < count; i++)
		if (stack_words_find(walk->words, saved + (uint64_t)i * machine->word_size,
				     &frame.values[i]))
			frame.known |= 1u << i;
	if (!stack_words_find(walk->words, saved + (uint64_t)count * machine->word_size, &key.pc))
		return ENDING_NOT_SAVED;
	if (frame.known >> machine->sp & 1 && frame.values[machine->sp] <= sp)
		return ENDING_DOUBT;
	walk->site = site_at(walk->unwinder, machine->id, key);
	walk->key = key;
	walk->interrupted = frame;
	walk->sp = frame.values[machine->sp];
	walk->unwinder->applied.count = 0;
	recent_frame(walk, 0)->method = METHOD_KNOWN_CODE;
	return walk->site ? ENDING_WHOLE : ENDING_DOUBT;
}

/* Returns ENDING_WHOLE if it moved to the caller, or if there is none, which sets `*done`. */
static enum ending step(struct walk *walk, bool *done)
{
	struct site *site = walk->site;
	enum ending ending = site->region->code ? ENDING_NO_RULE : ENDING_NO_CODE;
	uint64_t sp = walk->sp;

	*done = site->is_entry;
	if (*done)
		return ENDING_WHOLE;
	/* A handler on an alternate stack has interrupted code whose stack was not saved. */
	if (!(walk->interrupted.known >> walk->machine.sp & 1))
		return ENDING_NOT_SAVED;
	if (site->sigreturn)
		return cross_signal_frame(walk, sp);
	for (unsigned i = 0; i < site->asked || site_ask(walk->unwinder, walk->machine.id, site, i);
	     i++) {
		*done = site->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (site->answers[i].finding == FINDING_NONE)
			continue;
		ending = apply(walk, site->answers[i].rule, sp);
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
		if ((walk->machine.id != EM_ARM && walk->machine.id != EM_AARCH64) ||
		    unwinder->frames.count == UNWIND_MAX_DEPTH)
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

enum ending unwind_snapshot(struct unwinder *unwinder, unsigned machine,
			    const struct snapshot *snapshot, struct stack_words words)
{
	struct walk walk = {
		.unwinder = unwinder,
		.machine = machine == EM_ARM ? (struct machine){ EM_ARM, 4, ARM_SP, 0x0ff0 }
					     : (struct machine){ machine, 8, 31, 0x3ff80000 },
		.words = words,
		.sp = snapshot->sp,
		.interrupted.known = snapshot->known,
		.key = { snapshot->pc, snapshot->flags & SAMPLE_THUMB ? MODE_THUMB : MODE_ARM, true,
			 machine == EM_ARM ? (uint8_t)snapshot->condition : FLAGS_UNKNOWN },
	};

	unwind_nothing(unwinder);
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		walk.interrupted.values[__builtin_ctz(left)] =
			snapshot->registers[__builtin_ctz(left)];
	walk.interrupted.values[walk.machine.sp] = snapshot->sp;
	walk.interrupted.known |= 1u << walk.machine.sp;
	walk.site = site_at(unwinder, machine, walk.key);

	struct trail *trail = unwinder->owner = &unwinder->trails[snapshot->context];

	trail_begin(trail, unwinder->layout, words);
	trail->ending = walk_out(&walk, trail);
	for (size_t i = 0; i + 1 < unwinder->frames.count; i++)
		unwinder->steps[unwinder->frames.at[i].method]++;
	return trail->ending;
}

/* gperftools' ARM unwinders drop the Thumb bit, or do not, by which one was built in. */
static struct site *recorded_return(struct unwinder *unwinder, unsigned machine, uint64_t address,
				    struct site_key *key)
{
	struct site *site = NULL;

	for (int thumb = machine == EM_ARM; thumb >= 0; thumb--) {
		*key = key_of_return(machine, address | (uint64_t)thumb);
		site = site_at(unwinder, machine, *key);
		if (site && (site->call != CALL_NONE || site->sigreturn))
			return site;
	}
	return NULL;
}

static bool is_outermost(struct unwinder *unwinder, unsigned machine, struct site *site)
{
	for (unsigned i = 0; !site->query.interrupted && site_ask(unwinder, machine, site, i); i++)
		if (site->answers[i].finding)
			return site->is_entry || site->answers[i].finding == FINDING_OUTERMOST;
	return site->is_entry;
}

enum ending unwind_recorded(struct unwinder *unwinder, unsigned machine, const uint64_t *pcs,
			    size_t depth, bool starts_interrupted)
{
	struct site_key key;
	struct site *site =
		starts_interrupted ? NULL : recorded_return(unwinder, machine, *pcs, &key);

	if (!site) {
		key = (struct site_key){ code_address(machine, *pcs), MODE_UNKNOWN,
					 starts_interrupted, FLAGS_UNKNOWN };
		site = site_at(unwinder, machine, key);
	}
	unwind_nothing(unwinder);
	add_frame(unwinder, site, key);
	for (size_t i = 1; i < MIN(depth, UNWIND_MAX_DEPTH); i++) {
		struct site *callee = site;
		bool interrupted = callee && callee->sigreturn;

		if (interrupted) {
			key = (struct site_key){ pcs[i], MODE_UNKNOWN, true, FLAGS_UNKNOWN };
			site = site_at(unwinder, machine, key);
		} else {
			site = recorded_return(unwinder, machine, pcs[i], &key);
		}
		/* With no list of mappings nothing can be checked, and nothing is named either. */
		if (!site && !unwinder->frames.at->region && !callee)
			key = key_of_return(machine, pcs[i]);
		else if (!site || (callee && !interrupted && !site->sigreturn &&
				   !site_calls(unwinder, site, callee)))
			return ENDING_DOUBT;
		add_frame(unwinder, site, key);
	}
	if (site && !site->region->code && depth > 1)
		return ENDING_NO_CODE;
	return site && is_outermost(unwinder, machine, site) ? ENDING_WHOLE : ENDING_RECORDED;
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
