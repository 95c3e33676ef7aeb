/* The frame of an assembly function, for both processors. */

#ifdef __arm__
	.syntax unified
	.arm
#endif
	.cfi_sections .debug_frame
	.section .note.GNU-stack, "", %progbits

	.macro function name
	.text
	.balign 4
	.global \name
	.type \name, %function
\name:
	.cfi_startproc
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm
