#include "dwarf/call_sites.h"

#include <string.h>

#include "dwarf/worker.h"

static const struct answer *ask(struct debug_info *info, uint64_t vaddr, size_t sharer,
				const char *twin)
{
	const uint64_t numbers[] = { vaddr, sharer };
	byte_buffer question = { 0 };

	buffer_append(&question, (struct bytes){ (const uint8_t *)numbers, sizeof(numbers) });
	buffer_append(&question, (struct bytes){ (const uint8_t *)twin, strlen(twin) + 1 });

	const struct answer *first = debug_info_ask(info, MESSAGE_LIST_CALLS,
						    (struct bytes){ question.at, question.count });

	RELEASE(question);
	return first;
}

static bool list_calls(struct debug_info *info, uint64_t vaddr, size_t sharer, const char *twin,
		       struct call_sites *sites)
{
	const struct answer *function = ask(info, vaddr, sharer, twin);

	*sites = (struct call_sites){ 0 };
	/* The calls are sent for one address of a function only, so that they are kept once. */
	if (function && function->head.address != vaddr)
		function = ask(info, function->head.address, sharer, twin);
	if (!function || !function->count)
		return false;
	sites->entry = function->frames->start;
	sites->has_all_tail_calls = function->head.flags & ANSWER_ALL_TAIL_CALLS;
	for (const struct answer *call = function->next; call; call = call->next)
		*PUSH(sites->list) = (struct call_site){
			.address = call->head.address,
			.is_tail = call->head.flags & ANSWER_TAIL_CALL,
			.is_at_jump = call->head.flags & ANSWER_AT_JUMP,
			.callee = call->count ? *call->frames : (struct source_frame){ 0 },
		};
	SORT(sites->list, compare_first_u64);
	return true;
}

bool call_sites_of(struct debug_info *info, uint64_t vaddr, size_t sharer, struct call_sites *sites)
{
	return list_calls(info, vaddr, sharer, "", sites);
}

bool call_sites_of_twin(struct debug_info *info, uint64_t vaddr, const char *symbol,
			struct call_sites *sites)
{
	return list_calls(info, vaddr, 0, symbol, sites);
}

const struct call_site *call_sites_before(const struct call_sites *sites, const struct arch *arch,
					  uint64_t address)
{
	const uint64_t longest_jump = arch->machine == EM_X86_64 ? 6 : 4;
	const struct call_site *found = NULL;

	for (size_t i = RANK(sites->list, address); i-- && !found;) {
		const struct call_site *site = &sites->list.at[i];

		if (site->address != address)
			return site->is_at_jump && address - site->address <= longest_jump ? site
											   : NULL;
		found = site->is_at_jump ? NULL : site;
	}
	return found;
}
