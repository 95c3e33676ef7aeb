@ Call chains for samples that a test makes up. Each NAME_resumes follows NAME's call.
	.arm

	.macro function name
	.type \name, %function
\name:
	.endm

	.macro caller name, callee
	function \name
	push {r4, lr}
	bl \callee
\name\()_resumes:
	pop {r4, pc}
	.size \name, . - \name
	.endm

	function leaf
	bx lr
	.size leaf, . - leaf

	caller inner, leaf
	caller middle, inner
	caller first, middle
	caller second, middle

@ Only r7 tells where its frame is, and the functions that it calls leave r7 alone.
	function elastic
	push {r7, lr}
	mov r7, sp
	sub sp, sp, r0
	bl middle
elastic_resumes:
	mov sp, r7
	pop {r7, pc}
	.size elastic, . - elastic

	caller third, elastic
	caller fourth, elastic
