/* The functions of core/memory.c. A sample calls them a dozen times, mostly for a few words, and
 * compiled loops take longer to set up than to run. */
#include "core/asm.inc"

	.hidden memmove, memcpy, memset, memcmp
	.global memcpy
	.type memcpy, %function

function memmove
memcpy:
	sub	r3, r0, r1
	cmp	r3, r2
	blo	5f
	push	{r0, r4, r5, lr}
	.cfi_def_cfa_offset 16
	.cfi_offset r4, -12
	.cfi_offset r5, -8
	.cfi_offset lr, -4
	orr	r3, r0, r1
	tst	r3, #3
#ifdef __ARM_FEATURE_UNALIGNED
	bne	2f
#else
	bne	3f
#endif
1:	subs	r2, r2, #40
	ldmhs	r1!, {r3-r5, ip, lr}
	stmhs	r0!, {r3-r5, ip, lr}
	ldmhs	r1!, {r3-r5, ip, lr}
	stmhs	r0!, {r3-r5, ip, lr}
	bhs	1b
	add	r2, r2, #40
2:	subs	r2, r2, #8
	ldrhs	r3, [r1], #4
	ldrhs	r4, [r1], #4
	strhs	r3, [r0], #4
	strhs	r4, [r0], #4
	bhi	2b
	popeq	{r0, r4, r5, pc}
	add	r2, r2, #8
3:	subs	r2, r2, #1
	ldrbhs	r3, [r1], #1
	strbhs	r3, [r0], #1
	bhi	3b
	pop	{r0, r4, r5, pc}
	.cfi_def_cfa_offset 0
	.cfi_restore r4
	.cfi_restore r5
	.cfi_restore lr
5:	subs	r2, r2, #1
	ldrb	r3, [r1, r2]
	strb	r3, [r0, r2]
	bne	5b
	bx	lr
end memmove

function memset
	mov	ip, r0
	orrs	r3, r1, r0, lsl #30
	bne	2f
1:	subs	r2, r2, #16
	stmhs	ip!, {r1, r3}
	stmhs	ip!, {r1, r3}
	bhi	1b
	bxeq	lr
	add	r2, r2, #16
3:	subs	r2, r2, #4
	strhs	r1, [ip], #4
	bhs	3b
	add	r2, r2, #4
2:	subs	r2, r2, #1
	strbhs	r1, [ip], #1
	bhi	2b
	bx	lr
end memset

function memcmp
	mov	ip, r0
	mov	r0, #0
1:	subs	r2, r2, #1
	bxlo	lr
	ldrb	r0, [ip], #1
	ldrb	r3, [r1], #1
	subs	r0, r0, r3
	beq	1b
	bx	lr
end memcmp
