/* x86-64's constants. core/machine.h states what each means. */
#pragma once

#ifdef __ILP32__
#error "The agent does not support the x32 ABI."
#endif

#define MACHINE_ELF 62
#define MACHINE_REGISTERS 16
#define MACHINE_FP 6
#define MACHINE_SP 7
#define MACHINE_LR 16
#define MACHINE_GO_G 14
#define MACHINE_CONTEXT_IN 1
#define MACHINE_CONTEXT_AT 8
#define MACHINE_FRAME_POINTERS MACHINE_FP, MACHINE_FP
#define MACHINE_CODE_UNIT 1
#define MACHINE_THUMB_BIT ((uintptr_t)0)
#define MACHINE_UNWIND_SEGMENT PT_GNU_EH_FRAME
#define MACHINE_HAS_EH_FRAME
#define MACHINE_HAS_SHORTCUTS 1
#define MACHINE_VDSO_CLOCK "__vdso_clock_gettime"
#define MACHINE_WIDE_ARGUMENT(value) (value)
