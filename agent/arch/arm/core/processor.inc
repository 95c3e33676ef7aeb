/* What every assembly file begins with. */
	.syntax unified
	.arm

	.macro landing_pad
	.endm
