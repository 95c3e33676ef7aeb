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

	.macro go_to_mapping
	mov	$.Lid, %r10d
	jmp	entry_mapping
	.endm

function entry_mapping
	push_word $0
	push_word %rbp
	push_word %rbp
	push_word %r10
	push_word %rdx
	push_word %rsi
	push_word %rdi
	mov	%rsp, %rdi
	push_word %r9
	push_word %r8
	mov	%rcx, %rsi
	mov	%rsp, %rdx
	call	mapping_hooks_call
	add	$72, %rsp
	.cfi_def_cfa_offset 8
	ret
end entry_mapping

	.hidden allocator_functions, blocks_filter, this_thread, entry_count_down, entry_filter

	.macro pass_on
	lea	allocator_functions(%rip), %rax
	jmp	*(%rax, %rcx, 8)
	.endm

/* For calls whose one argument is a size. this_thread starts with its budget. */
function entry_count_down
	movq	this_thread@gottpoff(%rip), %rax
	mov	%fs:(%rax), %r11
	sub	%rdi, %r11
	jbe	entry_hook
	mov	%r11, %fs:(%rax)
	pass_on
end entry_count_down

/* For calls that free their first argument. See blocks_filter_slot. */
function entry_filter
	mov	%rdi, %rax
	shr	$(BLOCKS_FILTER_BITS), %rax
	xor	%edi, %eax
	shr	$3, %eax
	and	$((1 << BLOCKS_FILTER_BITS) - 1), %eax
	lea	blocks_filter(%rip), %r11
	cmpb	$0, (%r11, %rax)
	jne	entry_hook
	pass_on
end entry_filter

	.macro guard_shortcut tests, counts
	.if \tests
	mov	%rdi, %rax
	sub	guard_range(%rip), %rax
	cmp	guard_range + 8(%rip), %rax
	jb	9f
	.endif
	.if \counts
	movq	guard_countdown@gottpoff(%rip), %rax
	cmpl	$1, %fs:(%rax)
	jbe	9f
	decl	%fs:(%rax)
	.endif
	jmp	*allocator_functions + 8 * .Lid(%rip)
	.endm
