#include "report/signals.h"

#include "base/memory.h"

#define ANY_SIGNAL 0

struct signal_words signal_words(uint64_t signal)
{
	static const struct signal_words signals[] = {
		[1] = { "SIGHUP", "hangup" },
		[2] = { "SIGINT", "interrupt" },
		[3] = { "SIGQUIT", "quit" },
		[4] = { "SIGILL", "illegal instruction" },
		[5] = { "SIGTRAP", "trap" },
		[6] = { "SIGABRT", "aborted" },
		[7] = { "SIGBUS", "bus error" },
		[8] = { "SIGFPE", "arithmetic exception" },
		[9] = { "SIGKILL", "killed" },
		[10] = { "SIGUSR1", "user signal 1" },
		[11] = { "SIGSEGV", "segmentation fault" },
		[12] = { "SIGUSR2", "user signal 2" },
		[13] = { "SIGPIPE", "broken pipe" },
		[14] = { "SIGALRM", "alarm" },
		[15] = { "SIGTERM", "terminated" },
		[16] = { "SIGSTKFLT", "stack fault" },
		[17] = { "SIGCHLD", "child changed state" },
		[18] = { "SIGCONT", "continued" },
		[19] = { "SIGSTOP", "stopped" },
		[20] = { "SIGTSTP", "stopped from the terminal" },
		[21] = { "SIGTTIN", "terminal input" },
		[22] = { "SIGTTOU", "terminal output" },
		[23] = { "SIGURG", "urgent data" },
		[24] = { "SIGXCPU", "CPU time limit exceeded" },
		[25] = { "SIGXFSZ", "file size limit exceeded" },
		[26] = { "SIGVTALRM", "virtual timer expired" },
		[27] = { "SIGPROF", "profiling timer expired" },
		[28] = { "SIGWINCH", "window changed" },
		[29] = { "SIGIO", "I/O possible" },
		[30] = { "SIGPWR", "power failure" },
		[31] = { "SIGSYS", "bad system call" },
	};

	return signals[signal < COUNT_OF(signals) ? signal : 0];
}

struct signal_words signal_code_words(uint64_t signal, int32_t code)
{
	static const struct {
		uint8_t signal;
		int16_t code;
		struct signal_words words;
	} codes[] = {
		{ ANY_SIGNAL, 0, { "SI_USER", "sent by kill" } },
		{ ANY_SIGNAL, -1, { "SI_QUEUE", "sent by sigqueue" } },
		{ ANY_SIGNAL, -2, { "SI_TIMER", "sent by a timer" } },
		{ ANY_SIGNAL, -3, { "SI_MESGQ", "sent by a message queue" } },
		{ ANY_SIGNAL, -4, { "SI_ASYNCIO", "sent as asynchronous I/O ended" } },
		{ ANY_SIGNAL, -5, { "SI_SIGIO", "sent as I/O became possible" } },
		{ ANY_SIGNAL, -6, { "SI_TKILL", "sent to one thread, as by raise" } },
		{ ANY_SIGNAL, 0x80, { "SI_KERNEL", "sent by the kernel, which gave no address" } },
		{ 4, 1, { "ILL_ILLOPC", "the opcode is not valid" } },
		{ 4, 2, { "ILL_ILLOPN", "the opcode or an operand is not valid" } },
		{ 4, 3, { "ILL_ILLADR", "the addressing mode is not valid" } },
		{ 4, 4, { "ILL_ILLTRP", "the trap is not valid" } },
		{ 4, 5, { "ILL_PRVOPC", "the opcode is privileged" } },
		{ 4, 6, { "ILL_PRVREG", "the register is privileged" } },
		{ 4, 7, { "ILL_COPROC", "a coprocessor reported an error" } },
		{ 4, 8, { "ILL_BADSTK", "the processor reported a stack error" } },
		{ 5, 1, { "TRAP_BRKPT", "a breakpoint or a trap instruction" } },
		{ 5, 2, { "TRAP_TRACE", "a single step" } },
		{ 5, 3, { "TRAP_BRANCH", "a traced branch" } },
		{ 5, 4, { "TRAP_HWBKPT", "a hardware breakpoint or watchpoint" } },
		{ 7, 1, { "BUS_ADRALN", "the address is misaligned" } },
		{ 7, 2, { "BUS_ADRERR", "no memory backs the address, as past a file's end" } },
		{ 7, 3, { "BUS_OBJERR", "the hardware reported an error" } },
		{ 7, 4, { "BUS_MCEERR_AR", "the program used faulty memory" } },
		{ 7, 5, { "BUS_MCEERR_AO", "faulty memory was found" } },
		{ 8, 1, { "FPE_INTDIV", "an integer division by zero, or one that overflowed" } },
		{ 8, 2, { "FPE_INTOVF", "an integer overflow" } },
		{ 8, 3, { "FPE_FLTDIV", "a floating-point division by zero" } },
		{ 8, 4, { "FPE_FLTOVF", "a floating-point overflow" } },
		{ 8, 5, { "FPE_FLTUND", "a floating-point underflow" } },
		{ 8, 6, { "FPE_FLTRES", "an inexact floating-point result" } },
		{ 8, 7, { "FPE_FLTINV", "an invalid floating-point operation" } },
		{ 8, 8, { "FPE_FLTSUB", "a subscript out of range" } },
		{ 11, 1, { "SEGV_MAPERR", "nothing is mapped at the address" } },
		{ 11, 2, { "SEGV_ACCERR", "the mapping at the address forbids that access" } },
		{ 11, 3, { "SEGV_BNDERR", "a bounds check failed" } },
		{ 11, 4, { "SEGV_PKUERR", "a protection key forbids that access" } },
		{ 11, 8, { "SEGV_MTEAERR", "a memory tag did not match, some time before" } },
		{ 11, 9, { "SEGV_MTESERR", "a memory tag did not match" } },
		{ 11, 10, { "SEGV_CPERR", "the shadow stack or a branch target check failed" } },
		{ 31, 1, { "SYS_SECCOMP", "a seccomp filter forbids the call" } },
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (codes[i].code == code &&
		    (codes[i].signal == ANY_SIGNAL || codes[i].signal == signal))
			return codes[i].words;
	return (struct signal_words){ 0 };
}
