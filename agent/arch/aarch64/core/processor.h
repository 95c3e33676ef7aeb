/* aarch64's constants. core/machine.h states what each means. */
#pragma once

#define MACHINE_ELF 183
#define MACHINE_REGISTERS 31
#define MACHINE_SP 31
#define MACHINE_FP 29
#define MACHINE_LR 30
#define MACHINE_GO_G 28
#define MACHINE_CONTEXT_IN 2
#define MACHINE_CONTEXT_AT 128
#define MACHINE_FRAME_POINTERS MACHINE_FP, MACHINE_FP
#define MACHINE_CODE_UNIT 4
#define MACHINE_THUMB_BIT ((uintptr_t)0)
#define MACHINE_UNWIND_SEGMENT PT_GNU_EH_FRAME
#define MACHINE_HAS_EH_FRAME
#define MACHINE_HAS_SHORTCUTS 1
#define MACHINE_VDSO_CLOCK "__kernel_clock_gettime"
#define MACHINE_WIDE_ARGUMENT(value) (value)
#define MACHINE_SIGNS_RETURNS 1
