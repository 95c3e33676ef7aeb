#include "heap/routes.h"

#include <sys/auxv.h>

#include "core/modules.h"
#include "heap/next.h"

#define TO_HOOK(id, symbol) entry_hook,

/* In entry.S. */
__attribute__((visibility("hidden"))) call_function entry_hook, entry_count_down, entry_filter;

call_function *routes_table[CALLS] = { C_CALLS(TO_HOOK) CXX_CALLS(TO_HOOK) };

static struct {
	uint32_t own;
	bool libc;
} routes;

_Static_assert(CALLS <= 32, "each has a bit");

void routes_open(void)
{
	for (unsigned id = 0; id < CALLS; id++)
		routes_table[id] = next_functions[id] ? next_functions[id] : entry_hook;
}

static bool is_beside_malloc(uintptr_t function)
{
	struct module_table *table = modules_current();

	return modules_search(table, function) ==
	       modules_search(table, (uintptr_t)next_functions[CALL_MALLOC]);
}

static call_function *shortcut_for(enum call_id id)
{
#ifdef MACHINE_HAS_SHORTCUTS
	if (id == CALL_MALLOC || id == CALL_NEW || id == CALL_NEW_ARRAY)
		return entry_count_down;
	if (id == CALL_FREE || (id >= CALL_DELETE && id < CALL_DELETE_SIZED_ALIGNED))
		return entry_filter;
#endif
	(void)id;
	return entry_hook;
}

void routes_divert(bool sampling)
{
	routes.libc = !next_is_in_program() && is_beside_malloc((uintptr_t)getauxval);
	/* libc's would misread another allocator's blocks. */
	if (!is_beside_malloc((uintptr_t)next_usable_size))
		next_usable_size = NULL;
	/* Backward, so that no block is recorded before its release can be. */
	for (unsigned id = CALLS; id--;) {
		if (id >= CALL_NEW &&
		    (!next_functions[id] || !is_beside_malloc((uintptr_t)next_functions[id])))
			continue;
		routes.own |= 1u << id;
		routes_table[id] = sampling ? shortcut_for(id) : entry_hook;
	}
}

bool routes_is_own(enum call_id id)
{
	return routes.own >> id & 1;
}

bool routes_miss_operators(void)
{
	return routes_is_own(CALL_NEW) && next_gets_operators_directly();
}

bool routes_lead_to_libc(void)
{
	return routes.libc;
}
