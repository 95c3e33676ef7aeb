@ Functions whose pieces lie in different parts of the code, as the analysis divides it. See
@ conventions.c.
	.syntax unified
#ifdef __thumb__
	.thumb
#else
	.arm
#endif

	.macro function name
	.text
	.balign 4
	.type \name, %function
\name:
	.endm

	.macro routine name
	.section .data.rel.ro, "aw"
	.word \name
	function \name
	.endm

@ The scan for branches knows ARM code by instructions such as these.
	.macro work
	add r1, r1, #1
	add r2, r2, #1
	.endm

	.macro gap size
#ifdef __thumb__
	.rept \size / 2
#else
	.rept \size / 4
#endif
	udf #0
	.endr
	.balign 4
	.endm

@ An exported function after a gap begins a part.
	.macro new_part name, after=8200
	gap \after
	.global \name
	function \name
	bx lr
	.size \name, . - \name
	.endm

	.section .data.rel.ro, "aw"
	.global routines
	.balign 4
routines:

	.text
	new_part first

@ The frame of this function would fit the cold block after it, but for its size.
	routine before_the_cold_block
	push {r4, lr}
	blx r0
	pop {r4, pc}
	.size before_the_cold_block, . - before_the_cold_block

	function with_a_cold_block.cold
	work
	blx r4
	work
	bx r5
	.size with_a_cold_block.cold, . - with_a_cold_block.cold

@ This is how a linker works around an erratum.
.Lveneer:
	b .Lafter_the_veneer

	new_part second
	new_part third

	routine with_a_cold_block
	push {r4, r5, r6, lr}
	mov r4, r0
	adr r5, 1f
#ifdef __thumb__
	add r5, r5, #1
#endif
	work
	b with_a_cold_block.cold
	work
	.balign 4
1:	pop {r4, r5, r6, pc}
	.size with_a_cold_block, . - with_a_cold_block

	routine with_a_veneer
	push {r4, r5, r6, lr}
	work
	b .Lveneer
.Lafter_the_veneer:
	work
	blx r0
	pop {r4, r5, r6, pc}
	.size with_a_veneer, . - with_a_veneer

@ Only a call from another part shows that this jump leads to a function.
	routine jumps_to_the_next
	mov r1, #0
	b called_from_afar
	.size jumps_to_the_next, . - jumps_to_the_next

	function called_from_afar
	work
	bx lr
	.size called_from_afar, . - called_from_afar

	routine shares_its_end
	push {r4, r5, r6, lr}
	cmp r0, #0
	bne .Lshared_end
	pop {r4, r5, r6, pc}
	.size shares_its_end, . - shares_its_end

	new_part fourth

	routine calls_afar
	push {r4, lr}
	work
	bl called_from_afar
	work
	pop {r4, pc}
	.size calls_afar, . - calls_afar

.Lshared_end:
	blx r0
	pop {r4, r5, r6, pc}

	new_part fifth

@ Of two uses in a row, one has a cell's end between its two exports, and so a short part there.
	.macro shares_across_a_short_part name
	function \name\().cold
	blx r0
	pop {r4, r5, r6, pc}
	.size \name\().cold, . - \name\().cold

	new_part \name\()_near
	new_part \name\()_far, 4096

	routine \name
	push {r4, r5, r6, lr}
	cmp r0, #0
	bne \name\().cold
	pop {r4, r5, r6, pc}
	.size \name, . - \name
	.endm

	shares_across_a_short_part sixth
	shares_across_a_short_part seventh

	.section .data.rel.ro, "aw"
	.word 0
	.section .note.GNU-stack, "", %progbits
