/* See shared/same_tail.h. Compilers do not use ldm for this, and take twice the instructions. */
#include "core/asm.inc"

	.hidden same_tail

function same_tail
	push	{r2, r4-r11, lr}
	.cfi_def_cfa_offset 40
	.cfi_offset r4, -36
	.cfi_offset r5, -32
	.cfi_offset r6, -28
	.cfi_offset r7, -24
	.cfi_offset r8, -20
	.cfi_offset r9, -16
	.cfi_offset r10, -12
	.cfi_offset r11, -8
	.cfi_offset lr, -4
	sub	lr, r0, r2
	/* It passes ten words at a time while they are equal, and then single words. */
1:	subs	r2, r2, #40
	ldmdbhs	r0!, {r3-r7}
	ldmdbhs	r1!, {r8-r12}
	cmphs	r3, r8
	cmpeq	r4, r9
	cmpeq	r5, r10
	cmpeq	r6, r11
	cmpeq	r7, r12
	ldmdbeq	r0!, {r3-r7}
	ldmdbeq	r1!, {r8-r12}
	cmpeq	r3, r8
	cmpeq	r4, r9
	cmpeq	r5, r10
	cmpeq	r6, r11
	cmpeq	r7, r12
	beq	1b
	sub	r1, r1, r0
	add	r2, r2, #40
	add	r0, lr, r2
2:	subs	r2, r2, #4
	ldrhs	r3, [r0, #-4]!
	ldrhs	r4, [r0, r1]
	cmphs	r3, r4
	beq	2b
	ldr	r0, [sp]
	sub	r0, r0, r2
	sub	r0, r0, #4
	pop	{r2, r4-r11, pc}
end same_tail
