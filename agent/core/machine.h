/* What differs between the boards' processors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/snapshot.h"

#if defined(__arm__)
#define MACHINE_ELF 40
#define MACHINE_REGISTERS 15
#define MACHINE_SP 13
#define MACHINE_LR 14
#elif defined(__aarch64__)
#define MACHINE_ELF 183
#define MACHINE_REGISTERS 31
#define MACHINE_FP 29
#define MACHINE_LR 30
#else
#error "The agent runs on 32-bit ARM and aarch64. Set CROSS_COMPILE to such a toolchain."
#endif

/* Fills pc, sp, flags, condition and every register from a signal handler's context. */
void machine_read_context(const void *context, struct snapshot *snapshot);

/* Whether `context` was interrupted as it returned from changing its signal mask. */
bool machine_just_unblocked(const void *context);

/* The bits of a return address that are not a pointer authentication code. */
static inline uintptr_t machine_code_mask(void)
{
#ifdef __aarch64__
	register uintptr_t lr __asm__("x30") = ((uintptr_t)1 << 55) - 1;

	__asm__("hint #7" : "+r"(lr)); /* xpaclri, which does nothing before ARMv8.3. */
	return lr == ((uintptr_t)1 << 55) - 1 ? UINTPTR_MAX : lr;
#else
	return UINTPTR_MAX;
#endif
}

/* Whether code that begins with `instruction` returns from a signal handler. */
bool machine_starts_sigreturn(uint32_t instruction);

/* Returns the kernel's own result: a negative errno on failure. */
long machine_syscall(long a, long b, long c, long d, long e, long f, long number);

/* Calls `run` on another stack. */
void machine_call_on(void *stack_top, void (*run)(void));

/* Runs `run` in a new thread that ends when it returns. The kernel stores the thread's id in
 * `*tid`, and zeroes that when the thread is gone, as far as `flags` ask. */
long machine_clone(unsigned long flags, void *stack_top, void *tid, void (*run)(void));
