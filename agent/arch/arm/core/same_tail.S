/* See shared/same_tail.h. Compilers do not use ldm for this, and take twice the instructions. */
#include "core/asm.inc"

	.hidden same_tail

function same_tail
	push	{r2, r4-r9, lr}
	.cfi_def_cfa_offset 32
	.cfi_offset r4, -28
	.cfi_offset r5, -24
	.cfi_offset r6, -20
	.cfi_offset r7, -16
	.cfi_offset r8, -12
	.cfi_offset r9, -8
	.cfi_offset lr, -4
1:	subs	r2, r2, #16
	blo	2f
	ldmdb	r0!, {r3-r6}
	ldmdb	r1!, {r7-r9, ip}
	cmp	r3, r7
	cmpeq	r4, r8
	cmpeq	r5, r9
	cmpeq	r6, ip
	beq	1b
2:	ldr	r0, [sp]
	sub	r0, r0, r2
	sub	r0, r0, #16
	pop	{r2, r4-r9, pc}
end same_tail
