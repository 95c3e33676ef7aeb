	.section .note.GNU-stack, "", %progbits
	.section .rodata
	.global payload_start, payload_end
payload_start:
	.incbin PAYLOAD
payload_end:
