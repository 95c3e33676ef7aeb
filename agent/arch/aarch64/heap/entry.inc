/* This processor's part of heap/entry.S, which states what each piece must do. */

	.macro load_id
	mov	x3, #.Lid
	.endm

	.macro go_to_hook
	b	entry_hook
	.endm

	.macro dispatch
	load_id
	adrp	x16, dispatch_table + 8 * .Lid
	ldr	x16, [x16, :lo12:dispatch_table + 8 * .Lid]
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

	.macro go_to_mapping
	mov	x9, #.Lid
	b	entry_mapping
	.endm

function entry_mapping
	stp	x4, x5, [sp, #-80]!
	.cfi_def_cfa_offset 80
	stp	x0, x1, [sp, #16]
	stp	x2, x9, [sp, #32]
	stp	x29, x29, [sp, #48]
	stp	xzr, x30, [sp, #64]
	.cfi_offset x30, -8
	add	x0, sp, #16
	mov	x1, x3
	mov	x2, sp
	bl	mapping_hooks_call
	ldr	x30, [sp, #72]
	.cfi_restore x30
	add	sp, sp, #80
	.cfi_def_cfa_offset 0
	ret
end entry_mapping

	.hidden allocator_functions, blocks_filter, this_thread, entry_count_down, entry_filter

	.macro address_of register, symbol
	adrp	\register, \symbol
	add	\register, \register, :lo12:\symbol
	.endm

	.macro pass_on
	address_of x16, allocator_functions
	ldr	x16, [x16, x3, lsl #3]
	br	x16
	.endm

/* Its address is then the sum of x9 and x10. */
	.macro find_in_thread variable
	adrp	x9, :gottprel:\variable
	ldr	x9, [x9, :gottprel_lo12:\variable]
	mrs	x10, tpidr_el0
	.endm

/* For calls whose one argument is a size. this_thread starts with its budget. */
function entry_count_down
	find_in_thread this_thread
	ldr	x11, [x9, x10]
	subs	x11, x11, x0
	b.ls	entry_hook
	str	x11, [x9, x10]
	pass_on
end entry_count_down

/* For calls that free their first argument. See blocks_filter_slot. */
function entry_filter
	eor	x9, x0, x0, lsr #BLOCKS_FILTER_BITS
	ubfx	x9, x9, #3, #BLOCKS_FILTER_BITS
	address_of x10, blocks_filter
	ldrb	w9, [x10, x9]
	cbnz	w9, entry_hook
	pass_on
end entry_filter

	.macro guard_shortcut tests, counts
	.if \tests
	address_of x9, guard_range
	ldp	x9, x10, [x9]
	sub	x9, x0, x9
	cmp	x9, x10
	b.lo	9f
	.endif
	.if \counts
	find_in_thread guard_countdown
	ldr	w11, [x9, x10]
	subs	w11, w11, #1
	b.ls	9f
	str	w11, [x9, x10]
	.endif
	adrp	x16, allocator_functions + 8 * .Lid
	ldr	x16, [x16, :lo12:allocator_functions + 8 * .Lid]
	br	x16
	.endm
