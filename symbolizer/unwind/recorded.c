/* Checks a list of addresses that another unwinder has recorded. */
#include "unwind/walk.h"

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
