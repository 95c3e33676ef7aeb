// Ways in which hand-written and generated aarch64 code departs from what compilers do. See
// conventions.c.
	.macro function name
	.text
	.type \name, %function
\name:
	.endm

	.macro routine name
	.section .data.rel.ro, "aw"
	.xword \name
	function \name
	.endm

	.section .data.rel.ro, "aw"
	.global routines
	.balign 8
routines:

	function helper
	add x1, x1, #1
	ret
	.size helper, . - helper

	routine link_in_x10
	mov x10, x30
	bl helper
	bl helper
	ret x10
	.size link_in_x10, . - link_in_x10

// The top of the loop is reached first with the return address in x30, and then without.
	routine link_in_x15_around_a_loop
	mov x15, x30
	mov x2, #0
1:	cmp x2, #1
	b.ne 2f
	add x1, x1, #2
2:	adr x9, link_in_x10
	blr x9
	add x2, x2, #1
	cmp x2, #3
	b.ne 1b
	br x15
	.size link_in_x15_around_a_loop, . - link_in_x15_around_a_loop

// As in dav1d, one routine moves the return address, and jumps to another that relies on that.
	function expects_link_in_x15
	blr x4
	add x1, x1, #1
	add x1, x1, #2
	blr x4
	ret x15
	.size expects_link_in_x15, . - expects_link_in_x15

	routine moves_link_for_another
	mov x15, x30
	adr x4, helper
	b expects_link_in_x15
	.size moves_link_for_another, . - moves_link_for_another

	routine saves_vectors_by_moving_sp
	sub sp, sp, #64
	st1 {v8.1d-v11.1d}, [sp]
	str x30, [sp, #-16]!
	blr x0
	ldr x30, [sp], #16
	ld1 {v8.1d-v11.1d}, [sp], #32
	add sp, sp, #32
	ret
	.size saves_vectors_by_moving_sp, . - saves_vectors_by_moving_sp

	routine old_sp_in_the_frame
	str x30, [sp, #-16]!
	mov x9, sp
	sub x10, sp, #128
	and sp, x10, #-64
	str x9, [sp, #8]
	blr x0
	ldr x9, [sp, #8]
	mov sp, x9
	ldr x30, [sp], #16
	ret
	.size old_sp_in_the_frame, . - old_sp_in_the_frame

// Nothing but the frame record leads from here to the caller, whose sp stays unknown.
	routine record_below_an_unknown_amount
	mov x9, #3
	mul x9, x9, x9
	lsl x9, x9, #4
	sub sp, sp, x9
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	blr x0
	ldp x29, x30, [sp], #16
	add sp, sp, #144
	ret
	.size record_below_an_unknown_amount, . - record_below_an_unknown_amount

// As in V8's built-in functions, the callee pops its arguments.
	function pops_its_arguments
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	blr x0
	ldp x29, x30, [sp], #16
	add sp, sp, #16
	ret
	.size pops_its_arguments, . - pops_its_arguments

	routine pushes_arguments
	stp x29, x30, [sp, #-32]!
	mov x29, sp
	str x0, [sp, #16]
	stp xzr, xzr, [sp, #-16]!
	bl pops_its_arguments
	ldr x0, [x29, #16]
	blr x0
	mov sp, x29
	ldp x29, x30, [sp], #32
	ret
	.size pushes_arguments, . - pushes_arguments

// A loop probes each part of a large frame, as with -fstack-clash-protection.
	routine probes_the_stack
	sub x12, sp, #192
1:	sub sp, sp, #64
	str xzr, [sp]
	cmp sp, x12
	b.ne 1b
	stp x29, x30, [sp]
	mov x29, sp
	blr x0
	ldp x29, x30, [sp]
	add sp, sp, #192
	ret
	.size probes_the_stack, . - probes_the_stack

	routine jumps_to_an_epilogue
	stp x19, x30, [sp, #-32]!
	blr x0
	b epilogue
	.size jumps_to_an_epilogue, . - jumps_to_an_epilogue

	function epilogue
	mov x0, #0
	ldp x19, x30, [sp], #32
	ret
	.size epilogue, . - epilogue

	.section .data.rel.ro, "aw"
	.xword 0
	.section .note.GNU-stack, "", %progbits
