/* Stacks that are hard to follow, for sampling. */
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

SPINNER(work)

NOINLINE static void system_calls(char **arguments)
{
	while (in_time(0.4))
		for (int i = 0; i < 2000; i++)
			syscall(SYS_getppid);
}

NOINLINE static void copies(char **arguments)
{
	static char from[20000], to[20000];

	while (in_time(0.4))
		for (size_t i = 0; i < 500; i++) {
			memcpy(to, from + i % 4, i * 37);
			sink = to[i] + 1000003 / (sink % 7 + 1);
		}
}

NOINLINE static void clock_loop(char **arguments)
{
	while (in_time(0.6))
		for (int i = 0; i < 2000; i++)
			sink = (unsigned)seconds_on(CLOCK_MONOTONIC_COARSE);
}

NOINLINE static void inner_handler(int number, siginfo_t *info, void *context)
{
	work(0.4);
	KEEP_FRAME();
}

NOINLINE static void outer_handler(int number)
{
	raise(SIGUSR2);
	KEEP_FRAME();
}

/* A signal frame holds the vector registers, which on x86-64 can take 3.5 KiB. */
#ifdef __x86_64__
#define ALTERNATE_SIZE 16384
#else
#define ALTERNATE_SIZE 8192
#endif

/* With an argument, on a small alternate stack. */
NOINLINE static void nested_signals(char **arguments)
{
	static char alternate[ALTERNATE_SIZE];
	int flags = *arguments ? SA_ONSTACK : 0;

	work(0.001);
	if (flags)
		CHECK(!sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) },
				   NULL));
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = outer_handler, .sa_flags = flags },
		  NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_sigaction = inner_handler,
				       .sa_flags = flags | SA_SIGINFO },
		  NULL);
	raise(SIGUSR1);
	KEEP_FRAME();
}

NOINLINE static void coroutine_body(void)
{
	work(0.4);
	KEEP_FRAME();
}

NOINLINE static void coroutine(char **arguments)
{
	static ucontext_t caller, callee;
	size_t page = (size_t)getpagesize(), size = 8 * page;
	char *memory = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(mprotect(memory + page, size, PROT_READ | PROT_WRITE) == 0 &&
	      getcontext(&callee) == 0);
	callee.uc_stack = (stack_t){ .ss_sp = memory + page, .ss_size = size };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine_body, 0);
	CHECK(swapcontext(&caller, &callee) == 0);
}

#ifdef __arm__
/* It has no unwind information of any kind. */
void scratch_registers(unsigned count);
__asm__(".text; .syntax unified; .arm; .balign 4\n"
	".type scratch_registers, %function\n"
	"scratch_registers: push {r7, r11, lr}\n"
	"1: add r7, r0, #0x10000; add r11, sp, r0; adr lr, 1b; subs r0, #1; bne 1b\n"
	"pop {r7, r11, pc}\n"
	".size scratch_registers, . - scratch_registers\n"
#ifdef __thumb__
	".thumb\n"
#endif
);
#else
#define scratch_registers(count) work(0.01)
#endif

NOINLINE static void assembly(char **arguments)
{
	while (in_time(0.4))
		scratch_registers(1000000);
}

NOINLINE static void descend(int depth)
{
	*(volatile char *)alloca((size_t)(depth % 5 + 1) * 8) = 0;
	if (depth)
		descend(depth - 1);
	else
		work(0.4);
	KEEP_FRAME();
}

NOINLINE static void deep(char **arguments)
{
	descend(299);
	KEEP_FRAME();
}

NOINLINE static void secret(char **arguments)
{
	char copies[8][64];

	for (int i = 0; i < 8; i++)
		snprintf(copies[i] + i % 4, 60, "%s", *arguments);
	work(0.3);
	__asm__ volatile("" : : "r"(copies) : "memory");
}

NOINLINE static void generated_code(char **arguments)
{
#ifdef __arm__
	static const unsigned count_down[] = { 0xe2500001, 0x1afffffd, 0xe12fff1e };
#elif defined(__x86_64__)
	static const unsigned char count_down[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 };
#else
	static const unsigned count_down[] = { 0x71000400, 0x54ffffe1, 0xd65f03c0 };
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, count_down, sizeof(count_down));
	__builtin___clear_cache(page, page + sizeof(count_down));
	while (in_time(0.4))
		((void (*)(unsigned))page)(1000000);
}

RUN_CASES(CASE(system_calls), CASE(copies), CASE(clock_loop), CASE(nested_signals), CASE(coroutine),
	  CASE(assembly), CASE(deep), CASE(secret), CASE(generated_code))
