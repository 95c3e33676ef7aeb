/* ProfilerGetStackTrace passes its caller's registers to backtrace_take, as a struct
 * backtrace_caller. */
#include "core/asm.inc"

	.hidden backtrace_take

function ProfilerGetStackTrace
	lea	8(%rsp), %rax
	push_word %rax /* This only keeps the stack aligned. */
	push_word -8(%rax)
	push_word %rax
	push_word %rbp
	push_word %rbp
	mov	%rsp, %r8
	call	backtrace_take
	add	$40, %rsp
	.cfi_def_cfa_offset 8
	ret
end ProfilerGetStackTrace
