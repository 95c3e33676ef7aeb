/* machine_syscall, machine_call_on and machine_clone: see machine.h. signals_return: signals.h. */
#include <asm/unistd.h>

#include "core/asm.inc"

	.hidden machine_syscall, machine_call_on, machine_clone, signals_return

function machine_syscall
	mov	ip, sp
	push	{r4, r5, r7, lr}
	.cfi_def_cfa_offset 16
	.cfi_offset r4, -16
	.cfi_offset r5, -12
	.cfi_offset r7, -8
	.cfi_offset lr, -4
	ldm	ip, {r4, r5, r7}
	svc	0
	pop	{r4, r5, r7, pc}
end machine_syscall

function machine_call_on
	push	{r4, lr}
	.cfi_def_cfa_offset 8
	.cfi_offset r4, -8
	.cfi_offset lr, -4
	mov	r4, sp
	.cfi_def_cfa_register r4
	mov	sp, r0
	mov	lr, pc
	bx	r1
	mov	sp, r4
	pop	{r4, pc}
end machine_call_on

function machine_clone
	push	{r4, r5, r7, lr}
	.cfi_def_cfa_offset 16
	.cfi_offset r4, -16
	.cfi_offset r5, -12
	.cfi_offset r7, -8
	.cfi_offset lr, -4
	mov	r4, r2
	mov	r5, r3
	mov	r7, #__NR_clone
	svc	0
	cmp	r0, #0
	popne	{r4, r5, r7, pc}
	.cfi_undefined lr
	mov	lr, pc
	bx	r5
	mov	r0, #0
	mov	r7, #__NR_exit
	svc	0
end machine_clone

/* Debuggers know a signal frame by exactly these instructions. */
function signals_return
	mov	r7, #__NR_rt_sigreturn
	svc	0
end signals_return
