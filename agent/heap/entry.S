/* The allocator's public names. Each jumps through routes_table, with its number in the fourth
 * argument's register. C could not promise to leave the caller's registers and stack as they are. */
#include "core/asm.inc"
#include "heap/calls.h"

	.hidden routes_table, hooks_call, entry_hook

#ifdef __arm__

	.macro dispatch
	mov	r3, #.Lid
	ldr	ip, 1f
0:	ldr	pc, [pc, ip]
1:	.word	routes_table + 4 * .Lid - (0b + 8)
	.endm

/* Hands a struct call to hooks_call. If that returns a function, the call goes on there, with no
 * frame of ours in the way of an exception. */
function entry_hook
	mov	ip, #0
	push	{r0-r3, r7, r11, ip, lr}
	.cfi_def_cfa_offset 32
	.cfi_offset lr, -4
	mov	r0, sp
	bl	hooks_call
	mov	ip, r0
	ldr	r3, [sp, #24]
	ldr	lr, [sp, #28]
	.cfi_restore lr
	ldm	sp, {r0-r2}
	add	sp, sp, #32
	.cfi_def_cfa_offset 0
	b	1f
0:	str	r3, [sp, -r3]
	sub	r3, r3, #4
1:	cmp	r3, #0
	bne	0b
	cmp	ip, #0
	bxeq	lr
	bx	ip
end entry_hook

#ifdef CALLS_HAVE_SHORTCUTS

	.hidden next_functions, blocks_filter, this_thread, entry_count_down, entry_filter

	.macro pass_on
	ldr	ip, 9f
8:	add	ip, pc, ip
	ldr	pc, [ip, r3, lsl #2]
9:	.word	next_functions - (8b + 8)
	.endm

/* For calls whose one argument is a size. this_thread starts with its budget. */
function entry_count_down
	ldr	ip, 1f
0:	ldr	ip, [pc, ip]
	mrc	p15, 0, r2, c13, c0, 3
	ldr	r1, [r2, ip]
	subs	r1, r1, r0
	bls	entry_hook
	str	r1, [r2, ip]
	pass_on
1:	.word	this_thread(gottpoff) + (. - 0b - 8)
end entry_count_down

/* For calls that free their first argument, and have at most two. See blocks_filter_slot. */
function entry_filter
	eor	r2, r0, r0, lsr #BLOCKS_FILTER_BITS
	ubfx	r2, r2, #3, #BLOCKS_FILTER_BITS
	ldr	ip, 1f
0:	add	ip, pc, ip
	ldrb	r2, [ip, r2]
	cmp	r2, #0
	bne	entry_hook
	pass_on
1:	.word	blocks_filter - (0b + 8)
end entry_filter

#endif

#else

	.macro dispatch
	mov	x3, #.Lid
	adrp	x16, routes_table + 8 * .Lid
	ldr	x16, [x16, :lo12:routes_table + 8 * .Lid]
	br	x16
	.endm

function entry_hook
	stp	x0, x1, [sp, #-64]!
	.cfi_def_cfa_offset 64
	stp	x2, x3, [sp, #16]
	stp	x29, x29, [sp, #32]
	stp	xzr, x30, [sp, #48]
	.cfi_offset x30, -8
	mov	x0, sp
	bl	hooks_call
	mov	x16, x0
	ldp	x3, x30, [sp, #48]
	.cfi_restore x30
	ldr	x2, [sp, #16]
	ldp	x0, x1, [sp], #64
	.cfi_def_cfa_offset 0
	neg	x3, x3
	b	1f
0:	str	xzr, [sp, x3]
	add	x3, x3, #8
1:	cbnz	x3, 0b
	cbz	x16, 2f
	br	x16
2:	ret
end entry_hook

#endif

/* In the archive, the operators have only our own name, and a linker script lends them theirs.
 * One would also replace a program's own malloc, so calloc is strong, to make that link fail. */
	.macro entry name, public
function crossprof_heap_\name
	dispatch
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
	.set .Lid, .Lid + 1
	.endm

#define C_ENTRY(id, symbol) entry symbol, 1;
#ifdef HEAP_SHARED
#define CXX_ENTRY C_ENTRY
#else
#define CXX_ENTRY(id, symbol) entry symbol, 0;
#endif

	.set .Lid, 0
	.global entry_first, entry_end
	.hidden entry_first, entry_end
entry_first:
	C_CALLS(C_ENTRY)
	CXX_CALLS(CXX_ENTRY)
entry_end:

#ifdef HEAP_SHARED
/* It only shows the flags to the agent. The call goes on with its return address as it was, by
 * which the loader chooses the RUNPATH and the namespace. */
function dlopen
#ifdef __arm__
	mov	r3, #.Lid
#else
	mov	x3, #.Lid
#endif
	b	entry_hook
end dlopen
#endif
