/* Checks a list of addresses that another unwinder has recorded. */
#include <elf.h>

#include "unwind/walk.h"

/* By DWARF number. In the frames that the kernel walks, the return address lies 8 bytes above it.
 */
enum {
	FRAME_ARM = 11,
	FRAME_AARCH64 = 29,
	FRAME_X86_64 = 6,
	FRAME_TO_RETURN = 8
};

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
	for (unsigned i = 0; !info->query.interrupted && !info->go.role &&
			     address_ask(&walk->unwinder->cache, walk->arch, info, i);
	     i++)
		if (info->answers[i].finding)
			return info->is_entry || info->answers[i].finding == FINDING_OUTERMOST;
	return info->is_entry;
}

/* The most trusted one, or null. */
static const struct frame_rule *rule_of(const struct walk *walk, struct address_info *info)
{
	for (unsigned i = 0;
	     !info->go.role && address_ask(&walk->unwinder->cache, walk->arch, info, i); i++)
		if (info->answers[i].finding)
			return info->answers[i].finding == FINDING_RULE ? info->answers[i].rule
									: NULL;
	return NULL;
}

/*
 * Whether the kernel, by the frame pointer, has found this frame's own return address. If the code
 * keeps no such frame, it has found that of a caller, or some stale word. 32-bit ARM code has such
 * frames only with -mapcs-frame. Elsewhere, code without rules gets the benefit of the doubt, since
 * JIT compilers keep them, and so does Go in any function that uses the stack.
 */
static bool keeps_frame(const struct walk *walk, struct address_info *info)
{
	const unsigned machine = walk->arch->machine;
	const unsigned number = machine == EM_ARM       ? FRAME_ARM
				: machine == EM_AARCH64 ? FRAME_AARCH64
							: FRAME_X86_64;
	const struct frame_rule *rule = rule_of(walk, info);

	if (!rule)
		return machine && machine != EM_ARM && (!info->go.role || info->go.size);
	if (machine == EM_X86_64)
		return rule->cfa_register == number;

	const struct register_rule frame = rule->registers[number];
	const struct register_rule link = rule->registers[rule->return_register];

	return (frame.place == PLACE_STACK || frame.place == PLACE_SLOT) &&
	       link.place == frame.place && link.value == frame.value + FRAME_TO_RETURN;
}

/* An aarch64 function with no frame has its caller in the link register, and leaves that caller's
 * frame pointer alone. Adds the caller and returns it. Otherwise returns `leaf`. */
static struct address_info *follow_link(const struct walk *walk, struct address_info *leaf,
					uint64_t link)
{
	const struct frame_rule *rule = link && leaf ? rule_of(walk, leaf) : NULL;
	struct address_key key;

	if (!rule || rule->registers[rule->return_register].place != PLACE_UNCHANGED ||
	    rule->registers[FRAME_AARCH64].place != PLACE_UNCHANGED)
		return leaf;

	struct address_info *caller = recorded_return(walk, link, &key);

	if (!caller || !address_calls(&walk->unwinder->cache, caller, leaf))
		return leaf;
	add_frame(walk->unwinder, caller, key);
	return caller;
}

/* As recorded_return(), but null unless the call can lead to `callee`. */
static struct address_info *recorded_caller(const struct walk *walk, struct address_info *callee,
					    uint64_t address, struct address_key *key)
{
	struct known_call *known = known_call_in(walk->unwinder->recorded_calls, callee, address);

	if (!is_known_call(known, walk->space, callee, address)) {
		struct address_info *info = recorded_return(walk, address, key);

		if (!info ||
		    !(info->sigreturn || address_calls(&walk->unwinder->cache, info, callee)))
			return NULL;
		*known = (struct known_call){ callee,
					      { address, walk->space->version, info, NULL } };
	}
	*key = key_of_return(walk->arch, address | (known->caller.info->query.mode == MODE_THUMB));
	return known->caller.info;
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
	info = follow_link(walk, info, recorded.link);
	for (size_t i = 1; i < MIN(recorded.depth, UNWIND_MAX_DEPTH); i++) {
		struct address_info *callee = info;
		bool interrupted = callee && callee->sigreturn;

		/* The kernel walks past a signal frame without seeing the interrupted pc. */
		if (recorded.by_frame_pointer &&
		    (!callee || interrupted || !keeps_frame(walk, callee)))
			break;
		if (interrupted) {
			key = (struct address_key){ pcs[i], MODE_UNKNOWN, true, FLAGS_UNKNOWN };
			info = info_at(walk, key);
		} else {
			info = callee ? recorded_caller(walk, callee, pcs[i], &key)
				      : recorded_return(walk, pcs[i], &key);
		}
		/* With no list of mappings nothing can be checked, and nothing is named either. */
		if (!info && !unwinder->frames.at->region && !callee)
			key = key_of_return(walk->arch, pcs[i]);
		else if (!info)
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
