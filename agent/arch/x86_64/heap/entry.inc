/* This processor's part of heap/entry.S, which states what each piece must do. */

	.macro load_id
	mov	$.Lid, %ecx
	.endm

	.macro go_to_hook
	jmp	entry_hook
	.endm

	.macro dispatch
	load_id
	jmp	*dispatch_table + 8 * .Lid(%rip)
	.endm

/* The return address, which the call has pushed, is the struct's last member. */
function entry_hook
	push_word $0
	push_word %rbp
	push_word %rbp
	push_word %rcx
	push_word %rdx
	push_word %rsi
	push_word %rdi
	mov	%rsp, %rdi
	call	hooks_call
	mov	%rax, %r11
	mov	(%rsp), %rdi
	mov	8(%rsp), %rsi
	mov	16(%rsp), %rdx
	mov	48(%rsp), %rcx
	add	$56, %rsp
	.cfi_def_cfa_offset 8
	mov	%rdi, %rax
	neg	%rcx
	jz	1f
0:	movq	$0, (%rsp, %rcx)
	add	$8, %rcx
	jnz	0b
1:	test	%r11, %r11
	jz	2f
	jmp	*%r11
2:	ret
end entry_hook
