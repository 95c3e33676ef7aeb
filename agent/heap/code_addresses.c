#include "heap/code_addresses.h"

#include "heap/worker.h"
#include "shared/instructions.h"

/* A misread frame yields a false return address every time, and a search for its library is
 * slow. */
#define MOST_FAILED_SEARCHES 2
#define RETRY_INTERVAL MS(500)

struct table code_addresses = TABLE_OF(struct code_address);
uint32_t code_addresses_by_hash[1 << CODE_ADDRESSES_HASH_BITS] SELDOM_TOUCHED;

/* Set after a search has missed code that is certain to be there. */
static uint64_t retry_at;

uintptr_t code_addresses_pc(uint32_t number)
{
	return code_addresses_get(number)->key.pc;
}

uint32_t code_addresses_library(uint32_t number)
{
	return code_addresses_get(number)->key.library;
}

uint32_t code_addresses_number(uintptr_t pc, bool may_add)
{
	union code_key key = { .raw = { { 0 } } };

	key.pc = pc;
	key.library = libraries_find(pc);
	if (!key.library)
		return 0;

	uint32_t number = code_addresses_recall(pc);

	if (!number)
		number = may_add ? table_intern(&code_addresses, key.raw)
				 : table_find(&code_addresses, key.raw);
	if (number)
		*code_addresses_recent(pc) = number;
	return number;
}

static void refresh(void *pc)
{
	libraries_refresh(*(uintptr_t *)pc);
}

static uint32_t search_library(uintptr_t pc, uint32_t callee)
{
	if (pc < SYS_PAGE ||
	    (callee ? code_addresses_get(callee)->failed_searches == MOST_FAILED_SEARCHES
		    : sys_now() < retry_at))
		return 0;
	libraries.is_in_doubt = true;
	if (!worker_run(refresh, &pc))
		return 0;

	uint32_t library = libraries_find(pc);

	if (!library && callee)
		code_addresses_get(callee)->failed_searches++;
	else if (!library)
		retry_at = sys_now() + RETRY_INTERVAL;
	return library;
}

static void read_frame(struct code_address *code)
{
	const uintptr_t pc = code->key.pc;

	/* Code can be execute-only. */
	if (sys_readable(pc - CALL_WINDOW) && sys_readable(pc - 1))
		code->frame = frame_at(&libraries_get(code->key.library)->module, pc);
	code->has_frame = true;
}

uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee)
{
	uint32_t number = code_addresses_number(pc, true);

	if (!number && !libraries_find(pc) && search_library(pc, callee))
		number = code_addresses_number(pc, true);
	if (number && !code_addresses_get(number)->has_frame)
		read_frame(code_addresses_get(number));
	return number;
}

void code_addresses_clear(void)
{
	table_clear(&code_addresses);
	__builtin_memset(code_addresses_by_hash, 0, sizeof(code_addresses_by_hash));
}
