@ Ways in which hand-written ARM code departs from what compilers do. See conventions.c.
	.syntax unified
	.fpu neon
#ifdef __thumb__
	.thumb
#else
	.arm
#endif

	.macro function name
	.text
	.type \name, %function
\name:
	.endm

	.macro routine name
	.section .data.rel.ro, "aw"
	.word \name
	function \name
	.endm

	.section .data.rel.ro, "aw"
	.global routines
	.balign 4
routines:

	function helper
	add r1, r1, #1
	bx lr
	.size helper, . - helper

	routine link_in_ip
	mov ip, lr
	bl helper
	bl helper
	bx ip
	.size link_in_ip, . - link_in_ip

@ The top of the loop is reached first with the return address in lr, and then without.
	routine link_in_r3_around_a_loop
	mov r3, lr
	mov r2, #0
1:	cmp r2, #1
	bne 2f
	add r1, r1, #2
2:	bl link_in_ip
	add r2, r2, #1
	cmp r2, #3
	bne 1b
	mov lr, r3
	bx lr
	.size link_in_r3_around_a_loop, . - link_in_r3_around_a_loop

	routine link_in_a_saved_register
	push {r4, r5}
	mov r4, lr
	blx r0
	mov lr, r4
	pop {r4, r5}
	bx lr
	.size link_in_a_saved_register, . - link_in_a_saved_register

@ As in OpenSSL's SHA-256, only a word of the realigned frame says where the rest of it is.
	routine old_sp_in_the_frame
	push {r4-r12, lr}
	sub r11, sp, #80
	bic r11, r11, #15
	mov r12, sp
	mov sp, r11
	str r12, [sp, #76]
	mov r4, #2
	mov r5, r0
1:	mov r12, #0
	blx r5
	subs r4, r4, #1
	bne 1b
	ldr r12, [sp, #76]
	mov sp, r12
	pop {r4-r12, pc}
	.size old_sp_in_the_frame, . - old_sp_in_the_frame

@ As in x264 and FFmpeg, only a small number in a register says how far sp has moved.
	routine aligned_by_subtraction
	push {r4, lr}
	mov r4, sp
	and r4, r4, #15
	add r4, r4, #32
	sub sp, sp, r4
	blx r0
	add sp, sp, r4
	pop {r4, pc}
	.size aligned_by_subtraction, . - aligned_by_subtraction

	routine runs_on_into_the_next
	.rept 20
	vadd.i16 q0, q0, q1
	.endr
	.size runs_on_into_the_next, . - runs_on_into_the_next

	function common_end
	vpaddl.u16 q0, q0
	bx lr
	.size common_end, . - common_end

	routine calls_the_common_end
	push {r4, lr}
	bl common_end
	pop {r4, pc}
	.size calls_the_common_end, . - calls_the_common_end

@ It gets to the helper by a pop. The other way there must not be restored as a tail call.
	function pops_a_target
	cmp r2, #0
	beq detour
	push {r1}
	pop {pc}
	.size pops_a_target, . - pops_a_target

	function detour
	b helper
	.size detour, . - detour

	routine passes_a_target
	push {r4, lr}
	ldr r1, 2f
1:	add r1, r1, pc
	mov r2, #1
	bl pops_a_target
	pop {r4, pc}
	.balign 4
#ifdef __thumb__
2:	.word helper + 1 - (1b + 4)
#else
2:	.word helper - (1b + 8)
#endif
	.size passes_a_target, . - passes_a_target

@ Only the flags say whether the first part of each epilogue has run.
	function leaves_by_condition
	push {r4, lr}
	sub sp, sp, #8
	cmp r2, #1
	itt eq
	addeq sp, sp, #8
	popeq {r4, pc}
	add sp, sp, #8
	cmp r2, #2
	itt eq
	popeq {r4, lr}
	beq helper
	pop {r4, pc}
	.size leaves_by_condition, . - leaves_by_condition

	routine tries_each_condition
	push {r4, lr}
	.irp value, 1, 2, 3
	mov r2, #\value
	bl leaves_by_condition
	.endr
	pop {r4, pc}
	.size tries_each_condition, . - tries_each_condition

@ As a function that never returns may, it overwrites a register that it has not saved.
	function begins_carelessly
	mov r5, r1
	push {r4, lr}
	bl helper
	pop {r4, pc}
	.size begins_carelessly, . - begins_carelessly

	routine calls_a_careless_one
	push {r5, lr}
	bl begins_carelessly
	pop {r5, pc}
	.size calls_a_careless_one, . - calls_a_careless_one

@ Its default cannot be reached, so the compiler has left that label at the next function.
	routine switches_with_no_default
	push {r4, lr}
	mov r2, #0
	cmp r2, #0
#ifdef __thumb__
	bhi 3f
	tbb [pc, r2]
1:	.byte (2f - 1b) / 2, 0
#endif
2:	pop {r4, pc}
	.size switches_with_no_default, . - switches_with_no_default
3:

@ The same, for a case in the table.
	routine switches_with_a_hole
	push {r4, lr}
	mov r2, #0
#ifdef __thumb__
	tbb [pc, r2]
1:	.byte (2f - 1b) / 2, (3f - 1b) / 2
#else
	adr r3, 1f
	ldr r2, [r3, r2, lsl #2]
	add pc, r3, r2
1:	.word 2f - 1b, 3f - 1b
#endif
2:	pop {r4, pc}
	.size switches_with_a_hole, . - switches_with_a_hole
3:

	routine jumps_to_an_epilogue
	push {r4, r5, r6, lr}
	sub sp, sp, #16
	blx r0
	b epilogue
	.size jumps_to_an_epilogue, . - jumps_to_an_epilogue

	function epilogue
	mov r0, #0
	add sp, sp, #16
	pop {r4, r5, r6, pc}
	.size epilogue, . - epilogue

	.section .data.rel.ro, "aw"
	.word 0
	.section .note.GNU-stack, "", %progbits
