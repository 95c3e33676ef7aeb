/* The frame of an assembly function. The processor's file defines the macro landing_pad. */
#include "core/processor.inc"

	.cfi_sections .debug_frame
	.section .note.GNU-stack, "", %progbits
	.text

	/* A function that is reached only by a return can do without the landing pad. */
	.macro function name, has_landing_pad=1
	.text
	.balign 4
	.global \name
	.type \name, %function
\name:
	.cfi_startproc
	.if \has_landing_pad
	landing_pad
	.endif
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm
