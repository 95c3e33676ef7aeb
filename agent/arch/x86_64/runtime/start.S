/* The entry point. */
#include "core/asm.inc"

function _start
	.cfi_undefined %rip
	mov	%rsp, %rdi
	call	runtime_start
end _start
