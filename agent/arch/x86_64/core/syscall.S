/* machine_syscall, machine_call_on and machine_clone: see machine.h. signals_return: signals.h. */
#include <asm/unistd.h>

#include "core/asm.inc"

	.hidden machine_syscall, machine_call_on, machine_clone, signals_return

function machine_syscall
	mov	%rcx, %r10
	mov	8(%rsp), %rax
	syscall
	ret
end machine_syscall

function machine_call_on
	push_word %rbp
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	%rdi, %rsp
	call	*%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
end machine_call_on

function machine_clone
	mov	%rdx, %r10
	mov	%rcx, %r9
	mov	$__NR_clone, %eax
	syscall
	test	%rax, %rax
	jz	1f
	ret
1:	.cfi_undefined %rip
	xor	%ebp, %ebp
	call	*%r9
	xor	%edi, %edi
	mov	$__NR_exit, %eax
	syscall
end machine_clone

/* Unwinders look up the byte before a return address, and must find no function there. */
	nop

/* Debuggers know a signal frame by exactly these instructions. */
function signals_return, has_landing_pad=0
	movq	$__NR_rt_sigreturn, %rax
	syscall
end signals_return
