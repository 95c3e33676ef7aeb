/* The frame of an assembly function, for both processors. */

#ifdef __arm__
	.syntax unified
	.arm
#endif
	.cfi_sections .debug_frame
	.section .note.GNU-stack, "", %progbits

#ifdef __aarch64__
	/* The linker gives a program these marks only if every object has them. */
	.section .note.gnu.property, "a"
	.balign 8
	.word 4, 16, 5 /* The sizes of the name and of the property, and NT_GNU_PROPERTY_TYPE_0. */
	.asciz "GNU"
	.word 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size. */
	.word 3, 0 /* BTI and PAC, then padding. */
#endif
	.text

	/* A function that is reached only by a return can do without the landing pad. */
	.macro function name, landing_pad=1
	.text
	.balign 4
	.global \name
	.type \name, %function
\name:
	.cfi_startproc
#ifdef __aarch64__
	.if \landing_pad
	hint	#34 /* This is bti c, in a form that older assemblers know. */
	.endif
#endif
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm
