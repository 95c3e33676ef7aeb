/* This processor's part of heap/entry.S, which states what each piece must do. */

	.macro load_id
	mov	r3, #.Lid
	.endm

	.macro go_to_hook
	b	entry_hook
	.endm

	.macro dispatch
	load_id
	ldr	ip, 1f
0:	ldr	pc, [pc, ip]
1:	.word	dispatch_table + 4 * .Lid - (0b + 8)
	.endm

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

	.macro go_to_mapping
	mov	ip, #.Lid
	b	entry_mapping
	.endm

function entry_mapping
	push	{r0-r3, r7, r11, ip, lr}
	.cfi_def_cfa_offset 32
	.cfi_offset lr, -4
	str	ip, [sp, #12]
	mov	r0, sp
	mov	r1, r3
	add	r2, sp, #32
	bl	mapping_hooks_call
	ldr	lr, [sp, #28]
	.cfi_restore lr
	add	sp, sp, #32
	.cfi_def_cfa_offset 0
	bx	lr
end entry_mapping

#ifdef MACHINE_HAS_SHORTCUTS

	.hidden allocator_functions, blocks_filter, this_thread, entry_count_down, entry_filter

	.macro pass_on
	ldr	ip, 9f
8:	add	ip, pc, ip
	ldr	pc, [ip, r3, lsl #2]
9:	.word	allocator_functions - (8b + 8)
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

/* Each step leaves the condition "higher" if the call can be passed on. */
	.macro guard_shortcut tests, counts
	.if \tests
	ldr	ip, 1f
0:	add	ip, pc, ip
	ldm	ip, {r2, r3}
	sub	r2, r0, r2
	cmp	r2, r3
	.endif
	.if \tests && \counts
	bls	9f
	.endif
	.if \counts
	ldr	ip, 3f
2:	ldr	ip, [pc, ip]
	mrc	p15, 0, r2, c13, c0, 3
	ldr	r3, [r2, ip]
	subs	r3, r3, #1
	strhi	r3, [r2, ip]
	.endif
	ldr	ip, 5f
4:	ldrhi	pc, [pc, ip]
	b	9f
	.if \tests
1:	.word	guard_range - (0b + 8)
	.endif
	.if \counts
3:	.word	guard_countdown(gottpoff) + (. - 2b - 8)
	.endif
5:	.word	allocator_functions + 4 * .Lid - (4b + 8)
	.endm

#endif
