/* The entry point. */
#include "core/asm.inc"

function _start
	.cfi_undefined x30
	mov	x0, sp
	bl	runtime_start
end _start
