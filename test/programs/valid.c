/* Correct uses of the allocator and of SIGSEGV, which HEAP_GUARD must leave as they are. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>
#ifdef __GLIBC__
#include <execinfo.h>
#endif

#include "heap_sites.h"

#define SHARED_BLOCKS 64
#define DEEP_BINDING 8 /* RTLD_DEEPBIND, which musl lacks. */

static volatile size_t too_much = SIZE_MAX - 4096;
static int *volatile nowhere = (int *)24;

/* libc reads whole words and vectors, from every start and up to every end. */
static void strings(char **arguments)
{
	for (size_t length = 0; length < 150; length++) {
		char *text = calloc(length + 1, 1), *copy = malloc(length + 1);
		wchar_t *wide = calloc(length + 1, sizeof(*wide));

		memset(text, 'a', length);
		wmemset(wide, L'a', length);
		for (size_t from = 0; from <= length && from < 18; from++) {
			const char *at = text + from;
			const size_t left = length - from;

			CHECK(strlen(at) == left && strnlen(at, 999) == left && !strchr(at, 'b'));
			CHECK(!strrchr(at, 'b') && !memchr(at, 'b', left) && !strstr(at, "ab"));
			CHECK(strspn(at, "ac") == left && strcspn(at, "bc") == left);
			CHECK(stpcpy(copy, at) == copy + left && strcmp(copy, at) == 0);
			CHECK(strncmp(at, copy, 999) == 0 && strcasecmp(at, copy) == 0);
			CHECK(memcmp(memmove(copy + from, at, left + 1), at, left + 1) == 0);
			CHECK(wcslen(wide + from) == left);
		}
		free(text);
		free(copy);
		free(wide);
	}
}

static void fill_and_free(void *block, size_t size, size_t alignment)
{
	CHECK(block && (uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
	free(memset(block, 1, malloc_usable_size(block)));
}

static void calls(char **arguments)
{
	char *grown = NULL;
	void *block;

	for (size_t size = 0, last = 0; size < 40 << 20; last = size, size += 1 + size) {
		const size_t alignment = (size_t)16 << size % 13;
		char *zeros = calloc(size, 1); /* NOLINT: the first has no bytes. */

		CHECK(!size || (!zeros[0] && !zeros[size / 2] && !zeros[size - 1]));
		free(zeros);
		grown = realloc(grown, size + 1);
		CHECK(!size || (grown[0] == 7 && grown[last] == 7));
		grown[size] = 7;
		if (size > 1 << 20)
			continue;
		fill_and_free(malloc(size), size, 2 * sizeof(void *));
		fill_and_free(memalign(alignment, size), size, alignment);
		fill_and_free(aligned_alloc(alignment, alignment), alignment, alignment);
		fill_and_free(valloc(size), size, (size_t)getpagesize());
		CHECK(posix_memalign(&block, alignment, size) == 0);
		fill_and_free(block, size, alignment);
	}
	grown = realloc(grown, 10);
	CHECK(!realloc(grown, too_much) && errno == ENOMEM && !calloc(too_much, 2));
	CHECK(*grown == 7 && posix_memalign(&block, 24, 8) == EINVAL && !malloc_usable_size(NULL));
	errno = EDOM;
	free(realloc(grown, 0)); /* NOLINT: on purpose. */
	free(malloc(1));
	CHECK(errno == EDOM);
}

static void *trade(void *rounds)
{
	static _Atomic(char *) shared[SHARED_BLOCKS];

	for (size_t i = 0; i < (size_t)rounds; i++) {
		char *text = malloc(2 + i % 5000);

		text[0] = 'x';
		text[1] = '\0';
		text = atomic_exchange(&shared[i % SHARED_BLOCKS], text);
		CHECK(!text || strcmp(text = realloc(text, 2 + i % 100), "x") == 0);
		free(text);
	}
	return NULL;
}

static void fork_traders(void)
{
	int status;

	for (int i = 0; i < 5; i++) {
		if (fork() == 0)
			exit(trade((void *)100) != NULL);
		CHECK(wait(&status) > 0 && status == 0);
	}
}

static void trade_in_threads(long rounds, bool forks_meanwhile)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		CHECK(!pthread_create(&threads[i], NULL, trade, (void *)rounds));
	if (forks_meanwhile)
		fork_traders();
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void threads_and_forks(char **arguments)
{
	trade_in_threads(number(*arguments), true);
}

static void threads_then_forks(char **arguments)
{
	trade_in_threads(number(*arguments), false);
	fork_traders();
}

/* The profiler's tables come and go under a guarded block. */
static void profiles(char **arguments)
{
	char *early = malloc(8), *late;

	HeapProfilerStart("h");
	late = malloc(1001);
	free(early);
	HeapProfilerDump("one block");
	HeapProfilerStop();
	free(late);
	sink = (unsigned)*(volatile char *)late; /* NOLINT: on purpose. */
}

static void print_action(const char *when)
{
	struct sigaction action;

	CHECK(sigaction(SIGSEGV, NULL, &action) == 0);
	printf("%s: handler %s, flags %x, masks USR1 %d\n", when,
	       action.sa_handler == SIG_DFL   ? "default"
	       : action.sa_handler == SIG_IGN ? "ignore"
					      : "own",
	       action.sa_flags, sigismember(&action.sa_mask, SIGUSR1));
}

static sigjmp_buf recovery;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): it interrupts nothing. */
static void print_state(int signal)
{
	sigset_t mask;
	stack_t stack;

	CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigaltstack(NULL, &stack));
	printf("signal %d, blocked %d %d %d, alternate stack %d\n", signal,
	       sigismember(&mask, SIGSEGV), sigismember(&mask, SIGUSR1),
	       sigismember(&mask, SIGUSR2), stack.ss_flags);
#ifdef __GLIBC__
	printf("%d frames\n", backtrace((void *[32]){ 0 }, 32) > 3);
#endif
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

static void recover(int signal, siginfo_t *info, void *context)
{
	print_state(signal);
	printf("code %d at %p\n", info->si_code, info->si_addr == nowhere ? info->si_addr : NULL);
	siglongjmp(recovery, 1);
}

static void install(void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags }, back;

	sigaddset(&action.sa_mask, SIGUSR1);
	CHECK(!sigaction(SIGSEGV, &action, NULL) && !sigaction(SIGSEGV, NULL, &back));
	CHECK(back.sa_sigaction == handler);
}

NOINLINE static void fault(void)
{
	if (!sigsetjmp(recovery, 1))
		*nowhere = 1;
	print_action("after the fault");
}

NOINLINE static void descend(volatile char *above) /* NOLINT: it must overflow. */
{
	volatile char here[4000] = { *above };

	descend(here + sink);
	KEEP_FRAME();
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	CHECK(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
}

/* What it prints must not depend on HEAP_GUARD. It ends with a use after free, if asked. */
static void handlers(char **arguments)
{
	static char room[1 << 17];
	volatile char *page = valloc((size_t)getpagesize());

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL));
	print_action("at first");
	if (getenv("EARLY"))
		fault();
	for (const int *flags = (int[]){ 0, SA_NODEFER, SA_RESETHAND, SA_ONSTACK | SA_RESTART, -1 };
	     *flags != -1; flags++) {
		install(recover, *flags);
		fault();
	}
	if (!sigsetjmp(recovery, 1))
		descend(page);
	if (!sigsetjmp(recovery, 1))
		raise(SIGSEGV);
	if (vfork() == 0) /* NOLINT: as Python does before an exec. */
		_exit(signal(SIGSEGV, SIG_DFL) == SIG_ERR); /* NOLINT */
	fault();
	CHECK(signal(SIGSEGV, print_state) == (void (*)(int))(void *)recover && !raise(SIGSEGV));
	CHECK(__sysv_signal(SIGSEGV, print_state) == print_state && !raise(SIGSEGV));
	print_action("after the strict form");
	CHECK(signal(SIGSEGV, SIG_IGN) != SIG_ERR && !raise(SIGSEGV));
	print_action("ignored");
	install(unprotect, 0);
	CHECK(mprotect((void *)page, 1, PROT_NONE) == 0);
	*page = 1;
	free((void *)page);
	fflush(stdout);
	if (arguments[0])
		*page = 2; /* NOLINT: on purpose. */
}

/* It runs before any constructor of a library. */
static void install_early(int count, char **arguments, char **variables)
{
	if (count > 1 && *variables && strcmp(arguments[1], "handlers") == 0)
		for (; *variables; variables++)
			if (strcmp(*variables, "EARLY=1") == 0)
				install(recover, 0);
}

__attribute__((section(".preinit_array"), used)) static __typeof__(install_early) *early =
	install_early;

static void crash(char **arguments)
{
	if (strcmp(arguments[0], "sent") == 0)
		sigqueue(getpid(), SIGSEGV, (union sigval){ 0 });
	else if (strcmp(arguments[0], "ignored") != 0 || signal(SIGSEGV, SIG_IGN) != SIG_ERR)
		*nowhere = 1;
}

/* Prints the last signal that a crashing child gets, which is what its core would show. */
static void traced_crash(char **arguments)
{
	const pid_t child = fork();
	siginfo_t info = { 0 };
	int status;

	if (!child) {
		CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		crash(arguments);
		_exit(0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		CHECK(!ptrace(PTRACE_GETSIGINFO, child, 0, &info) &&
		      !ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status)));
	printf("%d %d %d %d\n", WTERMSIG(status), info.si_signo, info.si_code,
	       info.si_code > 0 ? info.si_addr == nowhere : info.si_pid == child);
}

/* Counts the guarded blocks, which are the only ones with no spare bytes. */
static void count_guarded(char **arguments)
{
	long count = 0;

	for (long left = number(arguments[0]); left--;) {
		char *block = left % 3 ? malloc(1) : calloc(1, 1);

		count += malloc_usable_size(block) == 1;
		if (!arguments[1])
			free(block);
	}
	printf("%ld\n", count); /* NOLINT: it may keep the blocks. */
}

/* The plugin's free is libc's own. */
static void deep_binding(char **arguments)
{
#ifndef NO_LOADER
	void (*release)(void *) =
		dlsym(dlopen(arguments[0], RTLD_NOW | DEEP_BINDING), "plugin_release");

	release(malloc(8));
#endif
}

RUN_CASES(CASE(strings), CASE(calls), CASE(threads_and_forks), CASE(threads_then_forks),
	  CASE(profiles), CASE(handlers), CASE(crash), CASE(traced_crash), CASE(count_guarded),
	  CASE(deep_binding))
