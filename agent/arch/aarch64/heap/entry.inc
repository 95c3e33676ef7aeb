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
