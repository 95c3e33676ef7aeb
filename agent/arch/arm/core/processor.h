/* 32-bit ARM's constants. core/machine.h states what each means. */
#pragma once

#define MACHINE_ELF 40
#define MACHINE_REGISTERS 15
#define MACHINE_SP 13
#define MACHINE_LR 14
#define MACHINE_GO_G 10
#define MACHINE_CONTEXT_IN 2
#define MACHINE_CONTEXT_AT 128
#define MACHINE_FRAME_POINTERS 7, 11
#define MACHINE_CODE_UNIT 2
#define MACHINE_THUMB_BIT ((uintptr_t)1)
#define MACHINE_UNWIND_SEGMENT PT_ARM_EXIDX
#define MACHINE_VDSO_CLOCK "__vdso_clock_gettime64"

/* A 64-bit argument of a system call starts in an even register. */
#ifdef __ARMEB__
#define MACHINE_WIDE_ARGUMENT(value) 0, (value) >> 32, (value)
#else
#define MACHINE_WIDE_ARGUMENT(value) 0, (value), (value) >> 32
#endif

/* With a thread register, an unsampled allocation never leaves assembly. */
#if __ARM_ARCH >= 7
#define MACHINE_HAS_SHORTCUTS 1
#endif

/* For libheapprofiler.ld.in. */
#define MACHINE_REFUSES_GOLD 1
