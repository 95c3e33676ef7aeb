#include "recorder/ptrace_machine.h"

#include <asm/errno.h>
#include <sys/user.h>

#include "recorder/ptrace_calls.h"
#include "runtime/start.h"

/* The kernel's own results, which a program never sees. With the second, it repeats the call unless
 * a signal handler runs, in which case the program gets EINTR. */
#define RESTART_FIRST 512
#define RESTART_UNLESS_HANDLED 514
#define RESTART_LAST 516

#define NR_EPOLL_PWAIT2 441

/* When one of these fails with EINTR, it has done nothing. */
static const uint16_t repeatable[] = {
	__NR_read,        __NR_write,      __NR_readv,        __NR_writev,          __NR_accept,
	__NR_accept4,     __NR_sendto,     __NR_recvfrom,     __NR_sendmsg,         __NR_recvmsg,
	__NR_sendmmsg,    __NR_recvmmsg,   __NR_semop,        __NR_semtimedop,      __NR_epoll_wait,
	__NR_epoll_pwait, NR_EPOLL_PWAIT2, __NR_io_getevents, __NR_rt_sigtimedwait,
};

const char *ptrace_machine_obstacle(unsigned word_size)
{
	return word_size == 8 ? NULL : "it is a 32-bit x86 program, which crossprof cannot unwind";
}

static bool transfer(enum ptrace_request request, const struct stopped_thread *thread,
		     struct user_regs_struct *saved)
{
	return ptrace_registers(request, thread->tid, REGISTERS_GENERAL, saved, sizeof(*saved)) ==
	       sizeof(*saved);
}

enum thread_place ptrace_machine_read(const struct stopped_thread *thread,
				      struct snapshot *snapshot)
{
	struct user_regs_struct saved = { 0 };

	if (!transfer(TRACE_GET_REGISTERS, thread, &saved))
		return PLACE_UNKNOWN;
	*snapshot = (struct snapshot){
		.pc = saved.rip,
		.sp = saved.rsp,
		.known = ((1u << MACHINE_REGISTERS) - 1) & ~(1u << MACHINE_SP),
		.registers = { saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
			       saved.rbp, saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11,
			       saved.r12, saved.r13, saved.r14, saved.r15 },
	};
	/* It is negative after an interrupt or a fault. */
	if (saved.orig_rax >= MACHINE_SYSTEM_CALLS)
		return PLACE_USER_CODE;
	snapshot->system_call = (uint32_t)saved.orig_rax + 1;
	return -saved.rax == EINTR || (-saved.rax >= RESTART_FIRST && -saved.rax <= RESTART_LAST)
		       ? PLACE_BROKEN_CALL
		       : PLACE_AFTER_CALL;
}

void ptrace_machine_restart(const struct stopped_thread *thread)
{
	struct user_regs_struct saved = { 0 };

	if (!transfer(TRACE_GET_REGISTERS, thread, &saved) || -saved.rax != EINTR ||
	    !ptrace_call_is_listed(saved.orig_rax, repeatable, COUNT(repeatable)))
		return;
	saved.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
	transfer(TRACE_SET_REGISTERS, thread, &saved);
}
