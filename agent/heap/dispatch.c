#include "heap/dispatch.h"

#include <sys/auxv.h>

#include "core/modules.h"
#include "heap/allocator.h"

#define TO_HOOK(id, symbol) entry_hook,

/* In entry.S. */
__attribute__((visibility("hidden"))) call_function entry_hook, entry_count_down, entry_filter,
	entry_guard_malloc, entry_guard_calloc, entry_guard_realloc, entry_guard_usable_size,
	entry_guard_free;

call_function *dispatch_table[CALLS] = { C_CALLS(TO_HOOK) CXX_CALLS(TO_HOOK) };

static struct {
	uint32_t own;
	bool libc;
} dispatch;

_Static_assert(CALLS <= 32, "each has a bit");

void dispatch_open(void)
{
	for (unsigned id = 0; id < CALLS; id++)
		dispatch_table[id] = allocator_functions[id] ? allocator_functions[id] : entry_hook;
}

static bool is_beside_malloc(uintptr_t function)
{
	struct module_table *table = modules_current();

	return modules_search(table, function) ==
	       modules_search(table, (uintptr_t)allocator_functions[CALL_MALLOC]);
}

static call_function *shortcut_for(enum call_id id, enum dispatch_need need)
{
#ifdef MACHINE_HAS_SHORTCUTS
	static call_function *const guarded[CALLS] = { [CALL_MALLOC] = entry_guard_malloc,
						       [CALL_CALLOC] = entry_guard_calloc,
						       [CALL_REALLOC] = entry_guard_realloc,
						       [CALL_USABLE_SIZE] = entry_guard_usable_size,
						       [CALL_FREE] = entry_guard_free };

	if (need == DISPATCH_GUARDED && guarded[id] && allocator_functions[id])
		return guarded[id];
	if (need == DISPATCH_SAMPLED &&
	    (id == CALL_MALLOC || id == CALL_NEW || id == CALL_NEW_ARRAY))
		return entry_count_down;
	if (need == DISPATCH_SAMPLED &&
	    (id == CALL_FREE || (id >= CALL_DELETE && id < CALL_DELETE_SIZED_ALIGNED)))
		return entry_filter;
#endif
	(void)id, (void)need;
	return entry_hook;
}

void dispatch_divert(enum dispatch_need need)
{
	dispatch.libc = !allocator_is_in_program() && is_beside_malloc((uintptr_t)getauxval);
	/* libc's malloc_usable_size would misread another allocator's blocks. */
	if (!is_beside_malloc((uintptr_t)allocator_usable_size))
		allocator_usable_size = NULL;
	/* Backward, so that no block is recorded before its release can be. */
	for (unsigned id = CALLS; id--;) {
		if (id >= CALL_NEW && (!allocator_functions[id] ||
				       !is_beside_malloc((uintptr_t)allocator_functions[id])))
			continue;
		dispatch.own |= 1u << id;
		dispatch_table[id] = shortcut_for(id, need);
	}
}

bool dispatch_is_own(enum call_id id)
{
	return dispatch.own >> id & 1;
}

bool dispatch_miss_operators(void)
{
	return dispatch_is_own(CALL_NEW) && allocator_gets_operators_directly();
}

bool dispatch_is_in_allocator(uintptr_t code)
{
	return !dispatch.libc && !allocator_is_in_program() && is_beside_malloc(code);
}

bool dispatch_lead_to_libc(void)
{
	return dispatch.libc;
}
