/* The DWARF numbers of x86-64's registers, from the System V ABI's supplement, section 3.6.2. */
#pragma once

enum x86_register {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_RETURN = 16, /* r8 to r15 have their own numbers. */
};

/* A bit for each register that a call leaves alone: these two, and r12 to r15. */
#define X86_PRESERVED (1u << X86_RBX | 1u << X86_RBP | 0xf000)
