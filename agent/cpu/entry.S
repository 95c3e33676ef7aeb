/* The entry that C cannot express. */
#include "core/asm.inc"

	.hidden backtrace_take

#ifdef __arm__

/* Passes the caller's registers to backtrace_take, as a struct backtrace_caller. */
function ProfilerGetStackTrace
	mov	ip, sp
	push	{r7, r11, ip, lr}
	.cfi_def_cfa_offset 16
	.cfi_offset lr, -4
	mov	ip, sp
	push	{r4, ip}
	.cfi_def_cfa_offset 24
	str	ip, [sp]
	bl	backtrace_take
	add	sp, sp, #20
	.cfi_def_cfa_offset 4
	pop	{pc}
end ProfilerGetStackTrace

#else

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

#endif
