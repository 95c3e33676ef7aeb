#include "dwarf/sharers.h"

#include <string.h>

#include "dwarf/worker.h"

void sharers_at(struct debug_info *info, uint64_t vaddr, string_list symbols, sharer_list *sharers)
{
	byte_buffer question = { 0 };

	buffer_append(&question, (struct bytes){ (const uint8_t *)&vaddr, sizeof(vaddr) });
	EACH (name, symbols)
		buffer_append(&question,
			      (struct bytes){ (const uint8_t *)*name, strlen(*name) + 1 });
	for (const struct answer *each = debug_info_ask(
		     info, MESSAGE_LIST_SHARERS, (struct bytes){ question.at, question.count });
	     each; each = each->next)
		if (each->count)
			*PUSH(*sharers) = (struct sharer){ each->head.flags & ANSWER_HAS_CODE,
							   each->count, each->frames };
	RELEASE(question);
}
