/* What every assembly file begins with. */

	/* The linker gives a program these marks only if every object has them. */
	.section .note.gnu.property, "a"
	.balign 8
	.word 4, 16, 5 /* The sizes of the name and of the property, and NT_GNU_PROPERTY_TYPE_0. */
	.asciz "GNU"
	.word 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size. */
	.word 3, 0 /* BTI and PAC, then padding. */

	.macro landing_pad
	hint	#34 /* This is bti c, in a form that older assemblers know. */
	.endm
