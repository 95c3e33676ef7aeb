/* machine_syscall, machine_call_on and machine_clone: see machine.h. signals_return: signals.h. */
#include <asm/unistd.h>

#include "core/asm.inc"

	.hidden machine_syscall, machine_call_on, machine_clone, signals_return

function machine_syscall
	mov	x8, x6
	svc	0
	ret
end machine_syscall

function machine_call_on
	stp	x29, x30, [sp, #-16]!
	mov	x29, sp
	.cfi_def_cfa x29, 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	sp, x0
	blr	x1
	mov	sp, x29
	ldp	x29, x30, [sp], #16
	ret
end machine_call_on

function machine_clone
	mov	x4, x2
	mov	x5, x3
	mov	x8, #__NR_clone
	svc	0
	cbz	x0, 1f
	ret
1:	.cfi_undefined x30
	mov	x29, #0
	blr	x5
	mov	x0, #0
	mov	x8, #__NR_exit
	svc	0
end machine_clone

function signals_return, has_landing_pad=0
	mov	x8, #__NR_rt_sigreturn
	svc	0
end signals_return
