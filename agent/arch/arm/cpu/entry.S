/* ProfilerGetStackTrace passes its caller's registers to backtrace_take, as a struct
 * backtrace_caller. */
#include "core/asm.inc"

	.hidden backtrace_take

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
