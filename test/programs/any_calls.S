/* ARM functions with 8-byte frames, which may each call any other, for made-up stacks. It is never
 * run. The Nth makes its two calls on lines 10N + 1 and 10N + 2. */
	.syntax unified
	.arm
	.cfi_sections .debug_frame
	.file 1 "any_calls.c"
	.text
	.space PADDING

	.set line, 0
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
	.set line, line + 10
	.loc 1 line
	push {r4, lr}
	.cfi_def_cfa_offset 8
	.cfi_offset r4, -8
	.cfi_offset lr, -4
	.loc 1 (line + 1)
	blx r3
	.loc 1 (line + 2)
	blx r3
	.loc 1 (line + 3)
	pop {r4, pc}
	.cfi_endproc
	.size \name, . - \name
	.endm

	.irp name, _start, main, parse, store, walk, even, odd, on_a, on_b, handler
	function \name
	.endr
	.irp name, abort, __assert_fail, __stack_chk_fail, __cxa_throw, _ZSt9terminatev, _Znwj, _ZdlPv
	function \name
	.endr

	.type restorer, %function
restorer:
	mov r7, #119
	svc 0
	.size restorer, . - restorer
