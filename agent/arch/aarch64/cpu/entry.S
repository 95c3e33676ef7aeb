/* ProfilerGetStackTrace passes its caller's registers to backtrace_take, as a struct
 * backtrace_caller. */
#include "core/asm.inc"

	.hidden backtrace_take

function ProfilerGetStackTrace
	mov	x4, sp
	stp	x29, x29, [sp, #-32]!
	.cfi_def_cfa_offset 32
	stp	x4, x30, [sp, #16]
	.cfi_offset x30, -8
	mov	x4, sp
	bl	backtrace_take
	ldr	x30, [sp, #24]
	add	sp, sp, #32
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
end ProfilerGetStackTrace
