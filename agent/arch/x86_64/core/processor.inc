/* What every assembly file begins with. */

	/* The linker gives a program these marks only if every object has them. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* The sizes of the name and of the property, and NT_GNU_PROPERTY_TYPE_0. */
	.asciz "GNU"
	.long 0xc0000002, 4 /* GNU_PROPERTY_X86_FEATURE_1_AND, and its size. */
	.long 3, 0 /* IBT and SHSTK, then padding. */

	.macro landing_pad
	.byte 0xf3, 0x0f, 0x1e, 0xfa /* This is endbr64, in a form that older assemblers know. */
	.endm

	.macro push_word source
	push	\source
	.cfi_adjust_cfa_offset 8
	.endm
