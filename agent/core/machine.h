/* What differs between the boards' processors. The Makefile chooses one directory of arch/, which
 * defines these functions, and in its core/processor.h these constants:
 *
 *   MACHINE_ELF             e_machine
 *   MACHINE_REGISTERS       How many registers a snapshot has. They go by their DWARF numbers.
 *   MACHINE_SP, MACHINE_LR  The DWARF numbers of sp and of the return address
 *   MACHINE_GO_G            The register in which Go code keeps its goroutine
 *   MACHINE_CONTEXT_IN      The register in which a signal handler gets its context
 *   MACHINE_CONTEXT_AT      How far above the handler's first sp that context lies
 *   MACHINE_FRAME_POINTERS  Two registers that may be the frame pointer, or the same one twice
 *   MACHINE_CODE_UNIT       Every instruction starts at a multiple of this
 *   MACHINE_THUMB_BIT       The bit of a return address that marks Thumb code, or 0
 *   MACHINE_UNWIND_SEGMENT  The type of the segment that indexes a file's unwind tables
 *   MACHINE_HAS_EH_FRAME    Defined if the agent reads .eh_frame
 *   MACHINE_VDSO_CLOCK      The vdso's clock_gettime with 64-bit times
 *   MACHINE_WIDE_ARGUMENT   How pread64 takes its offset
 *   MACHINE_SIGNS_RETURNS   Defined if return addresses can carry an authentication code
 *   MACHINE_HAS_SHORTCUTS   Defined if heap/entry.inc has the shortcuts that heap/entry.S lists */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/processor.h"
#include "shared/crash_records.h"
#include "shared/snapshot.h"

/* Fills all of `snapshot` that a signal handler's context gives. */
void machine_read_context(const void *context, struct snapshot *snapshot);

/* Whether the access that has raised SIGSEGV was a read or a write, if the context says. */
enum access_way machine_fault_way(const void *context);

/* The snapshot's `system_call`, from all of its registers. The pc must be in a module. Elsewhere
 * than at a system call, the number's register holds data, which must not leave the board. */
#define MACHINE_SYSTEM_CALLS 0x10000u /* Larger numbers are taken for data. */
uint32_t machine_system_call(const struct snapshot *snapshot);

/* Whether `context` was interrupted as it returned from changing its signal mask. The registers
 * alone cannot tell, since they can keep their values long after the call. */
bool machine_just_unblocked(const void *context);

/* The register that holds a system call's fifth argument, and keeps it when the call returns. */
uintptr_t machine_fifth_argument(const void *context);

/* The bits of a return address that are not a pointer authentication code. */
#ifdef MACHINE_SIGNS_RETURNS
uintptr_t machine_code_mask(void);
#else
#define machine_code_mask() UINTPTR_MAX
#endif

/* Whether code that begins with `instruction` returns from a signal handler. */
bool machine_starts_sigreturn(uint32_t instruction);

/* How many bytes an instruction at `code` would take from the stack for a large frame: 0 if none,
 * and a negative number if it gives such a frame back. It reads MACHINE_GROWTH_CONTEXT bytes on
 * either side, and `code` must be aligned as the instruction is. */
#define MACHINE_GROWTH_CONTEXT 32
int32_t machine_stack_growth(const uint8_t *code);

/* Returns the kernel's own result: a negative errno on failure. */
long machine_syscall(long a, long b, long c, long d, long e, long f, long number);

/* Calls `run` on another stack. */
void machine_call_on(void *stack_top, void (*run)(void));

/* Runs `run` in a new thread that ends when it returns. The kernel stores the thread's id in
 * `*tid`, and zeroes that when the thread is gone, as far as `flags` ask. */
long machine_clone(unsigned long flags, void *stack_top, void *tid, void (*run)(void));
