/* The entry point, and what libgcc's division expects of a C library. */
#include "core/asm.inc"

function _start
	.cfi_undefined lr
	mov	r0, sp
	bl	runtime_start
end _start

/* Nothing here divides by zero or throws. */
function __aeabi_idiv0
	.global __aeabi_ldiv0, __aeabi_unwind_cpp_pr0
	.type __aeabi_ldiv0, %function
__aeabi_ldiv0:
__aeabi_unwind_cpp_pr0:
	.inst	0xe7f000f0 /* Permanently undefined. */
end __aeabi_idiv0
