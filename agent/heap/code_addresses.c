#include "heap/code_addresses.h"

#include "heap/libraries.h"
#include "heap/worker.h"
#include "shared/instructions.h"

/* A misread frame yields a false return address every time, and a search for its library is
 * slow. */
#define MOST_FAILED_SEARCHES 2
#define RETRY_INTERVAL MS(500)

static struct table addresses = TABLE_OF(struct code_address);

/* Set after a search has missed code that is certain to be there. */
static uint64_t retry_at;

struct code_address *code_addresses_get(uint32_t number)
{
	return table_item(&addresses, number);
}

uintptr_t code_addresses_pc(uint32_t number)
{
	const union code_key *key = &code_addresses_get(number)->key;

	return libraries_get(key->library)->module.start + key->offset;
}

uint32_t code_addresses_library(uint32_t number)
{
	return code_addresses_get(number)->key.library;
}

static struct table_key key_of(uint32_t library, uintptr_t pc)
{
	const uint32_t offset = (uint32_t)(pc - libraries_get(library)->module.start);

	return (union code_key){ .library = library, .offset = offset, .unused = 0 }.raw;
}

uint32_t code_addresses_find(uintptr_t pc)
{
	uint32_t library = libraries_find(pc);

	return library ? table_find(&addresses, key_of(library, pc)) : 0;
}

uint32_t code_addresses_intern(uintptr_t pc)
{
	uint32_t library = libraries_find(pc);

	return library ? table_intern(&addresses, key_of(library, pc)) : 0;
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
	if (!worker_run(refresh, &pc))
		return 0;

	uint32_t library = libraries_find(pc);

	if (!library && callee)
		code_addresses_get(callee)->failed_searches++;
	else if (!library)
		retry_at = sys_now() + RETRY_INTERVAL;
	return library;
}

uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee)
{
	uint32_t library = libraries_find(pc);

	if (!library)
		library = search_library(pc, callee);

	uint32_t number = library ? table_intern(&addresses, key_of(library, pc)) : 0;

	if (number && !code_addresses_get(number)->has_frame) {
		/* Code can be execute-only. */
		if (sys_readable(pc - CALL_WINDOW) && sys_readable(pc - 1))
			code_addresses_get(number)->frame =
				frame_at(&libraries_get(library)->module, pc);
		else
			code_addresses_get(number)->frame = (struct frame){ .base = FRAME_NO_BASE };
		code_addresses_get(number)->has_frame = true;
	}
	return number;
}

void code_addresses_clear(void)
{
	table_clear(&addresses);
}
