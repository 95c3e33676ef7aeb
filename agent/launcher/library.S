	.section .note.GNU-stack, "", %progbits
	.section .rodata
	.global cpu_library, cpu_library_end, heap_library, heap_library_end
cpu_library:
	.incbin CPU_LIBRARY
cpu_library_end:
heap_library:
	.incbin HEAP_LIBRARY
heap_library_end:
