/* Serves both the 32-bit and the 64-bit recorder. */
#include "recorder/ptrace_machine.h"

#include <asm/errno.h>

#include "core/text.h"
#include "recorder/proc.h"
#include "recorder/ptrace_calls.h"
#include "recorder/ptrace_status.h"
#include "runtime/start.h"
#include "shared/instructions.h"

#define CPSR_THUMB 0x20
#define THUMB_SVC 0xdf00
#define ARM_SVC 0x0f000000u /* Without its condition. */
#define ARM_PRIVATE_CALLS 0xf0000u
#define AARCH64_SVC 0xd4000001
#define NOT_IN_CALL UINT32_MAX

/* The general register sets, and the start of SVE's. */
struct arm_registers {
	uint32_t r[13], sp, lr, pc, cpsr;
	uint32_t first_argument; /* The r0 with which a system call began. */
};

struct aarch64_registers {
	uint64_t x[31], sp, pc, pstate;
};

struct sve_header {
	uint32_t size, max_size;
	uint16_t vector_bytes, max_vector_bytes, flags, reserved;
};

/* 32-bit ARM's numbers. */
enum {
	EPOLL_PWAIT = 346,
	EPOLL_PWAIT2 = 441
};

/* When one of these fails with EINTR, it has done nothing. */
/* clang-format off */
static const uint16_t repeatable[] = {
	3, 4, 145, 146,                 /* read, write, readv, writev */
	285, 366,                       /* accept, accept4 */
	289, 290, 296, 374,             /* send, sendto, sendmsg, sendmmsg */
	291, 292, 297, 365, 417,        /* recv, recvfrom, recvmsg, and both forms of recvmmsg */
	298, 312, 420,                  /* semop, and both forms of semtimedop */
	177, 421, 245,                  /* Both forms of rt_sigtimedwait, and io_getevents */
	252, EPOLL_PWAIT, EPOLL_PWAIT2, /* The first is epoll_wait. */
};
/* clang-format on */

/* The kernel would show a 32-bit tracer only the lower halves of half of the registers. */
const char *ptrace_machine_obstacle(unsigned word_size)
{
	return word_size <= sizeof(void *)
		       ? NULL
		       : "it is a 64-bit program. Use the aarch64 build of crossprof-agent";
}

static bool transfer(enum ptrace_request request, const struct stopped_thread *thread, void *saved,
		     size_t size)
{
	return ptrace_registers(request, thread->tid, REGISTERS_GENERAL, saved, size) == (long)size;
}

/* `size` is that of an instruction. */
static bool is_call_at(const struct stopped_thread *thread, uint64_t address, unsigned size)
{
	uint8_t code[4] = { 0 };

	sys_pread(thread->memory, code, size, address);
	if (size == 2)
		return little16(code) == THUMB_SVC;
	return thread->word_size == 4 ? little32(code) << 4 == ARM_SVC << 4
				      : little32(code) == AARCH64_SVC;
}

/* To restart a call, the kernel has already moved the pc back to it. */
static enum thread_place find_call(const struct stopped_thread *thread, struct snapshot *snapshot,
				   uint64_t number, bool has_eintr)
{
	const unsigned size = snapshot->flags & SAMPLE_THUMB ? 2 : 4;

	if ((number & ~(uint64_t)ARM_PRIVATE_CALLS) >= MACHINE_SYSTEM_CALLS)
		return PLACE_USER_CODE;

	const bool is_after = is_call_at(thread, snapshot->pc - size, size);

	if (!is_after && !is_call_at(thread, snapshot->pc, size))
		return PLACE_USER_CODE;
	snapshot->system_call = (uint32_t)number + 1;
	return is_after && !has_eintr ? PLACE_AFTER_CALL : PLACE_BROKEN_CALL;
}

static enum thread_place read_arm(const struct stopped_thread *thread, struct snapshot *snapshot)
{
	enum {
		SP = 13,
		LR
	};
	struct arm_registers saved = { 0 };

	if (!transfer(TRACE_GET_REGISTERS, thread, &saved, sizeof(saved)))
		return PLACE_UNKNOWN;
	*snapshot = (struct snapshot){ .pc = saved.pc,
				       .sp = saved.sp,
				       .known = ((1u << SP) - 1) | 1u << LR,
				       .flags = saved.cpsr & CPSR_THUMB ? SAMPLE_THUMB : 0,
				       .condition = saved.cpsr >> 28,
				       .registers = { [SP] = saved.sp, [LR] = saved.lr } };
	for (size_t i = 0; i < COUNT(saved.r); i++)
		snapshot->registers[i] = saved.r[i];
	return find_call(thread, snapshot, saved.r[7], -saved.r[0] == EINTR);
}

static enum thread_place read_aarch64(const struct stopped_thread *thread,
				      struct snapshot *snapshot)
{
	struct aarch64_registers saved = { 0 };
	struct sve_header sve = { 0 };

	if (!transfer(TRACE_GET_REGISTERS, thread, &saved, sizeof(saved)))
		return PLACE_UNKNOWN;
	ptrace_registers(TRACE_GET_REGISTERS, thread->tid, REGISTERS_SVE, &sve, sizeof(sve));
	*snapshot = (struct snapshot){ .pc = saved.pc,
				       .sp = saved.sp,
				       .known = (1u << COUNT(saved.x)) - 1,
				       .condition = (uint32_t)saved.pstate >> 28,
				       .vector_bytes = sve.vector_bytes };
	__builtin_memcpy(snapshot->registers, saved.x, sizeof(saved.x));
	return find_call(thread, snapshot, saved.x[8], -saved.x[0] == EINTR);
}

enum thread_place ptrace_machine_read(const struct stopped_thread *thread,
				      struct snapshot *snapshot)
{
	if (thread->word_size == 4)
		return read_arm(thread, snapshot);
	return sizeof(void *) == 8 ? read_aarch64(thread, snapshot) : PLACE_UNKNOWN;
}

/* The number of the system call that the kernel last made for the thread, or NOT_IN_CALL. */
static uint32_t last_call(uint32_t tid)
{
	char text[16];
	const char *at = text;

	proc_read(text, sizeof(text), "/proc/%u/syscall", tid);
	return text_is_digit(*at) ? (uint32_t)text_parse(&at, 10) : NOT_IN_CALL;
}

/*
 * The registers look the same once a signal handler has returned to a call that it interrupted, and
 * that EINTR is the program's to see. A 32-bit kernel from 5.15 on tells the two apart by the
 * call's number. Other kernels do not, so there the process must have no handler.
 */
static bool has_failed_by_stop(const struct stopped_thread *thread, uint32_t number)
{
	/* Libc handles the first two of these by itself, and expects no EINTR from them. */
	const uint64_t libc_signals = SYS_SIGNAL_BIT(32) | SYS_SIGNAL_BIT(33);
	const bool is_confirmed =
		last_call((uint32_t)sys(getpid)) == __NR_read && last_call(thread->tid) == number;
	struct task_status status;

	return task_status_read(thread->tid, &status) &&
	       !(status.pending_signals & ~status.blocked_signals & status.caught_signals) &&
	       (is_confirmed || !(status.caught_signals & ~libc_signals));
}

/* An aarch64 thread's first argument is lost, since no register set has it. */
void ptrace_machine_restart(const struct stopped_thread *thread)
{
	struct arm_registers saved = { 0 };

	if (thread->word_size != 4 || !transfer(TRACE_GET_REGISTERS, thread, &saved, sizeof(saved)))
		return;

	const uint32_t number = saved.r[7], size = saved.cpsr & CPSR_THUMB ? 2 : 4;
	/* A signal that came between now and the call would not end it, as the mask promises. */
	const bool has_mask = (number == EPOLL_PWAIT || number == EPOLL_PWAIT2) && saved.r[4];

	if (-saved.r[0] != EINTR || saved.first_argument == NOT_IN_CALL || has_mask ||
	    !ptrace_call_is_listed(number, repeatable, COUNT(repeatable)) ||
	    !is_call_at(thread, saved.pc - size, size) || !has_failed_by_stop(thread, number))
		return;
	saved.r[0] = saved.first_argument;
	saved.pc -= size;
	transfer(TRACE_SET_REGISTERS, thread, &saved, sizeof(saved));
}
