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
	struct site_key key;
	uint32_t known;
	uint64_t values[RULE_REGISTERS];
};

struct walk {
	struct unwinder *unwinder;
	struct machine machine;
	struct stack_words words;
	struct registers frame;
	struct site *site;
};

static struct site_key key_of_return(unsigned machine, uint64_t address)
{
	bool thumb = machine == EM_ARM && address & 1;

	return (struct site_key){ address - thumb, thumb ? MODE_THUMB : MODE_ARM, false,
				  FLAGS_UNKNOWN };
}

static void add_frame(struct unwinder *unwinder, struct site *site, struct site_key key)
{
	*PUSH(unwinder->frames) =
		(struct unwound_frame){ site ? site->pc : key.pc, site ? site->region : NULL,
					!key.interrupted && !(site && site->sigreturn),
					key.mode == MODE_THUMB, site ? &site->note : NULL };
}

static bool recover(const struct walk *walk, const struct frame_rule *rule, uint64_t cfa,
		    unsigned number, uint64_t *value)
{
	struct register_rule how = rule->registers[number];
	uint64_t slot = cfa + (uint64_t)(int64_t)how.value;

	/* Tables may still name a slot that an epilogue has already popped. */
	if (how.place == PLACE_STACK &&
	    (slot >= walk->frame.values[walk->machine.sp] || !walk->frame.key.interrupted))
		return stack_words_find(walk->words, slot, value);
	if (how.place == PLACE_REGISTER)
		number = (unsigned)how.value;
	*value = walk->frame.values[number];
	return how.place != PLACE_LOST && walk->frame.known >> number & 1;
}

/* Moves to the caller that `rule` gives, if that passes every check. */
static enum ending apply(struct walk *walk, const struct frame_rule *rule)
{
	const struct machine *machine = &walk->machine;
	const struct registers *frame = &walk->frame;
	uint64_t cfa = frame->values[rule->cfa_register] + (uint64_t)(int64_t)rule->cfa_offset;
	uint64_t sp = frame->values[machine->sp], address;
	struct registers caller;

	if (!(frame->known >> rule->cfa_register & 1) ||
	    !recover(walk, rule, cfa, rule->return_register, &address))
		return ENDING_NOT_SAVED;
	/* Only a function that has made no call can have no frame. */
	if (cfa < sp + !frame->key.interrupted || cfa % machine->word_size)
		return ENDING_DOUBT;
	/* While an exception unwinds, the runtime rewrites the registers that it saved. */
	if (rule->registers[machine->sp].place == PLACE_STACK &&
	    (!recover(walk, rule, cfa, machine->sp, &sp) || (sp != cfa && !frame->key.interrupted)))
		return ENDING_DOUBT;
	caller.key = key_of_return(machine->id, address);

	struct site *site = site_at(walk->unwinder, machine->id, caller.key);

	if (!site || !(site->sigreturn || site_calls(walk->unwinder, site, walk->site)))
		return ENDING_DOUBT;
	caller.known = 1u << machine->sp;
	caller.values[machine->sp] = cfa;
	for (uint32_t left = machine->preserved; left; left &= left - 1) {
		unsigned number = (unsigned)__builtin_ctz(left);

		if (recover(walk, rule, cfa, number, &caller.values[number]))
			caller.known |= 1u << number;
	}
	walk->frame.key = caller.key;
	walk->frame.known = caller.known;
	for (uint32_t left = caller.known; left; left &= left - 1)
		walk->frame.values[__builtin_ctz(left)] = caller.values[__builtin_ctz(left)];
	walk->site = site;
	return ENDING_WHOLE;
}

static enum ending cross_signal_frame(struct walk *walk)
{
	const struct machine *machine = &walk->machine;
	bool arm = machine->id == EM_ARM;
	unsigned count = arm ? ARM_PC : RULE_REGISTERS;
	uint64_t sp = walk->frame.values[machine->sp];
	uint64_t saved = sp + (walk->site->sigreturn == SIGRETURN_WITH_INFO ? SIGINFO_SIZE : 0) +
			 (arm ? ARM_CONTEXT_REGISTERS : AARCH64_CONTEXT_REGISTERS);
	/* The saved status register is no address, so the snapshot does not have it. */
	struct registers frame = { .key = { 0, arm ? MODE_UNKNOWN : MODE_ARM, true,
					    FLAGS_UNKNOWN } };

	for (unsigned i = 0; i < count; i++)
		if (stack_words_find(walk->words, saved + (uint64_t)i * machine->word_size,
				     &frame.values[i]))
			frame.known |= 1u << i;
	if (!stack_words_find(walk->words, saved + (uint64_t)count * machine->word_size,
			      &frame.key.pc))
		return ENDING_NOT_SAVED;
	if (frame.known >> machine->sp & 1 && frame.values[machine->sp] <= sp)
		return ENDING_DOUBT;
	walk->site = site_at(walk->unwinder, machine->id, frame.key);
	walk->frame = frame;
	walk->unwinder->steps[METHOD_KNOWN_CODE] += walk->site != NULL;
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
	if (!(walk->frame.known >> walk->machine.sp & 1))
		return ENDING_NOT_SAVED;
	if (site->sigreturn)
		return cross_signal_frame(walk);
	for (unsigned i = 0; site_ask(walk->unwinder, walk->machine.id, site, i); i++) {
		*done = site->answers[i].finding == FINDING_OUTERMOST;
		if (*done)
			return ENDING_WHOLE;
		if (site->answers[i].finding == FINDING_NONE)
			continue;
		ending = apply(walk, site->answers[i].rule);
		if (ending == ENDING_WHOLE) {
			walk->unwinder->steps[site->answers[i].method]++;
			break;
		}
	}
	return ending;
}

void unwind_nothing(struct unwinder *unwinder)
{
	unwinder->frames.count = 0;
	memset(unwinder->steps, 0, sizeof(unwinder->steps));
}

enum ending unwind_snapshot(struct unwinder *unwinder, unsigned machine,
			    const struct snapshot *snapshot, struct stack_words words)
{
	struct walk walk = { unwinder,
			     machine == EM_ARM ? (struct machine){ EM_ARM, 4, ARM_SP, 0x0ff0 }
					       : (struct machine){ machine, 8, 31, 0x3ff80000 },
			     words,
			     { { snapshot->pc,
				 snapshot->flags & SAMPLE_THUMB ? MODE_THUMB : MODE_ARM, true,
				 machine == EM_ARM ? (uint8_t)snapshot->condition : FLAGS_UNKNOWN },
			       snapshot->known,
			       { 0 } },
			     NULL };

	unwind_nothing(unwinder);
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		walk.frame.values[__builtin_ctz(left)] = snapshot->registers[__builtin_ctz(left)];
	walk.frame.values[walk.machine.sp] = snapshot->sp;
	walk.frame.known |= 1u << walk.machine.sp;
	walk.site = site_at(unwinder, machine, walk.frame.key);
	for (;;) {
		bool done;

		add_frame(unwinder, walk.site, walk.frame.key);
		if (!walk.site)
			return ENDING_NO_CODE;
		if ((machine != EM_ARM && machine != EM_AARCH64) ||
		    unwinder->frames.count == UNWIND_MAX_DEPTH)
			return ENDING_NO_RULE;

		enum ending ending = step(&walk, &done);

		if (ending != ENDING_WHOLE || done)
			return ending;
	}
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
	RELEASE(unwinder->frames);
	RELEASE(unwinder->codes);
	map_deinit(&unwinder->calls);
	map_deinit(&unwinder->sites);
	pool_deinit(&unwinder->pool);
}
