/* The allocator's public names. Each jumps through dispatch_table, with its number in the fourth
 * argument's register. C could not promise to leave the caller's registers and stack as they are. */
#include "core/asm.inc"
#include "heap/calls.h"

	.hidden dispatch_table, hooks_call, entry_hook, mapping_hooks_call, entry_mapping

/* The processor's file defines:
 *   load_id     a macro that puts .Lid in the fourth argument's register.
 *   dispatch    a macro that does so, and jumps through that slot of dispatch_table.
 *   go_to_hook  a macro that jumps to entry_hook.
 *   entry_hook  a function that hands a struct call to hooks_call. If that returns a function, the
 *               call goes on there, with no frame of ours in the way of an exception.
 *   go_to_mapping  a macro that jumps to entry_mapping, with .Lid in a register that is no argument.
 *   entry_mapping  a function that hands a struct call and the rest to mapping_hooks_call.
 * With MACHINE_HAS_SHORTCUTS, also:
 *   entry_count_down, entry_filter  functions that pass on what a sampled profile does not need.
 *   guard_shortcut  a macro that jumps to allocator_functions[.Lid], or else to the label 9f,
 *                   with the first two arguments intact. With `tests`, it keeps a call whose first
 *                   argument is in guard_range. With `counts`, it keeps one if guard_countdown is 1
 *                   or 0, and otherwise counts that down. */
#include "heap/entry.inc"

/* In the archive, the operators have only our own name, and a linker script lends them theirs.
 * One would also replace a program's own malloc, so calloc is strong, to make that link fail. */
	.macro entry name, public, jump=dispatch
function crossprof_heap_\name
	\jump
end crossprof_heap_\name
	.if \public
	.ifc \name, calloc
	.global \name
	.else
	.weak \name
	.endif
	.type \name, %function
	.set \name, crossprof_heap_\name
	.endif
	.set .Lid_\name, .Lid
	.set .Lid, .Lid + 1
	.endm

#define C_ENTRY(id, symbol) entry symbol, 1;
#define MAPPING_ENTRY(id, symbol) entry symbol, 1, go_to_mapping;
#ifdef HEAP_SHARED
#define CXX_ENTRY C_ENTRY
#else
#define CXX_ENTRY(id, symbol) entry symbol, 0;
#endif

	.set .Lid, 0
	.global entry_first, entry_end
	.hidden entry_first, entry_end
entry_first:
	MAPPING_CALLS(MAPPING_ENTRY)
	.set .Lid, 0
	C_CALLS(C_ENTRY)
	CXX_CALLS(CXX_ENTRY)
entry_end:
	.set .Lcalls, .Lid

	.global entry_free
	.hidden entry_free
	.type entry_free, %function
	.set entry_free, crossprof_heap_free

#ifdef MACHINE_HAS_SHORTCUTS

	.hidden guard_range, guard_countdown

/* Under HEAP_GUARD alone, these pass on every call that is not for a guarded block. */
	.macro guard_entry name, id, tests, counts
	.set .Lid, \id
	.hidden \name
function \name
	guard_shortcut \tests, \counts
9:	load_id
	go_to_hook
end \name
	.endm

	guard_entry entry_guard_malloc, .Lid_malloc, 0, 1
	guard_entry entry_guard_calloc, .Lid_calloc, 0, 1
	guard_entry entry_guard_realloc, .Lid_realloc, 1, 1
	guard_entry entry_guard_usable_size, .Lid_malloc_usable_size, 1, 0
	guard_entry entry_guard_free, .Lid_free, 1, 0
	.set .Lid, .Lcalls

#endif

#ifdef HEAP_SHARED
/* It only shows the flags to the agent. The call goes on with its return address as it was, by
 * which the loader chooses the RUNPATH and the namespace. */
function dlopen
	load_id
	go_to_hook
end dlopen
#endif
