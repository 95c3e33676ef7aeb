#include "heap/code_addresses.h"

#include "heap/libraries.h"
#include "heap/worker.h"

/* A misread frame yields a false return address every time, and a search for its library is
 * slow. */
#define MOST_FAILED_SEARCHES 2
#define RETRY_INTERVAL MS(500)

static struct table addresses = { .item_size = sizeof(struct code_address) };

static struct {
	uintptr_t wanted;
	uint64_t retry_at; /* After a look that did not find code that is certain to be there. */
} look;

struct code_address *code_addresses_get(uint32_t number)
{
	return table_item(&addresses, number);
}

uintptr_t code_addresses_pc(uint32_t number)
{
	const struct key *key = &code_addresses_get(number)->key;

	return libraries_get(key->a)->module.start + key->b;
}

static struct key key_of(uint32_t library, uintptr_t pc)
{
	return (struct key){ library, (uint32_t)(pc - libraries_get(library)->module.start), 0 };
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

static void refresh(void)
{
	libraries_refresh(look.wanted);
}

static uint32_t search_library(uintptr_t pc, uint32_t callee)
{
	if (pc < SYS_PAGE ||
	    (callee ? code_addresses_get(callee)->failed_searches == MOST_FAILED_SEARCHES
		    : sys_now() < look.retry_at))
		return 0;
	look.wanted = pc;
	if (!worker_run(refresh))
		return 0;

	uint32_t library = libraries_find(pc);

	if (!library && callee)
		code_addresses_get(callee)->failed_searches++;
	else if (!library)
		look.retry_at = sys_now() + RETRY_INTERVAL;
	return library;
}

uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee)
{
	uint32_t library = libraries_find(pc);

	if (!library)
		library = search_library(pc, callee);

	uint32_t number = library ? table_intern(&addresses, key_of(library, pc)) : 0;

	if (number && !code_addresses_get(number)->has_frame) {
		code_addresses_get(number)->frame = frame_at(&libraries_get(library)->module, pc);
		code_addresses_get(number)->has_frame = true;
	}
	return number;
}

void code_addresses_clear(void)
{
	table_clear(&addresses);
}
