/* Single-threaded cases for the heap profiler, with known counts. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

#include "heap_sites.h"

static void *volatile last;
static volatile size_t too_much = SIZE_MAX - 4096;

static void *aligned(void *block, uintptr_t alignment)
{
	CHECK((uintptr_t)block % alignment == 0);
	return block;
}

SITE(by_calloc, calloc(3, 334))
SITE(by_reallocarray, reallocarray(NULL, 17, 59))
SITE(by_memalign, aligned(memalign(64, 1004), 64))
SITE(by_aligned_alloc, aligned(aligned_alloc(256, 1024), 256))
SITE(by_valloc, aligned(valloc(1006), 4096))
SITE(by_strdup, strdup(getenv("NO_SUCH_NAME") ? "" : "twelve bytes"))
SITE(before_main, malloc(77))
CHURNER(churn_thrice)

NOINLINE static void by_posix_memalign(void)
{
	void *block;

	CHECK(posix_memalign(&block, 3, 8) == EINVAL && posix_memalign(&block, 128, 1005) == 0);
	keep(aligned(block, 128));
}

NOINLINE static void by_realloc(void)
{
	char *block = malloc(10);

	CHECK(block);
	memcpy(block, "contents", 9);
	block = realloc(block, 300000);
	CHECK(block && strcmp(block, "contents") == 0);
	keep(block);
}

NOINLINE static void by_failures(void)
{
	void *volatile block = malloc(33);

	errno = 0;
	CHECK(!malloc(too_much) && errno == ENOMEM && !calloc(too_much, 2));
	CHECK(!realloc(block, too_much) && !reallocarray(block, too_much, 2));
	keep(block);
	errno = EDOM;
	free(NULL);
	last = malloc(0); /* NOLINT: on purpose. */
	free(last);
	CHECK(errno == EDOM);
}

__attribute__((constructor)) static void construct(void)
{
	if (getenv("EARLY"))
		before_main();
	KEEP_FRAME();
}

static void family(char **arguments)
{
	by_malloc();
	by_calloc();
	by_reallocarray();
	by_memalign();
	by_aligned_alloc();
	by_posix_memalign();
	by_valloc();
	by_strdup();
	by_realloc();
	by_failures();
	for (int i = 0; i < 200; i++)
		churn(4096);
	for (size_t i = 0; i < kept_count; i++)
		CHECK(malloc_usable_size(kept[i]) >= 13);
	CHECK(!dlerror());
}

static int steps_taken;
static void descend(int depth, unsigned path);

NOINLINE static void left(int depth, unsigned path)
{
	descend(depth, path);
	steps_taken++;
}

NOINLINE static void right(int depth, unsigned path)
{
	descend(depth, path);
	steps_taken--;
}

/* Each path makes its own stack, whose block has the path's size. */
NOINLINE static void descend(int depth, unsigned path)
{
	if (!depth)
		churn(path);
	else if (path >> (depth - 1) & 1)
		left(depth - 1, path);
	else
		right(depth - 1, path);
	KEEP_FRAME();
}

static void paths(char **arguments)
{
	unsigned count = (unsigned)number(arguments[0]);

	for (unsigned path = 0; path < count; path++) {
		descend(16, path);
		if (path == count / 2)
			HeapProfilerDump("half way");
	}
}

/* Leaves return addresses of many shapes below the caller's frame. */
NOINLINE static void litter(unsigned pattern)
{
	volatile char *room = __builtin_alloca(8 + pattern % 4 * 8);

	if (pattern > 3)
		litter(pattern / 4);
	*room = 0;
}

#ifndef ROOM
#define ROOM 100
#endif

NOINLINE static void roomy(void)
{
	volatile unsigned untouched[ROOM];

	untouched[0] = 0;
	churn(16 + untouched[0]);
	KEEP_FRAME();
}

NOINLINE static void with_alloca(unsigned size)
{
	volatile char *room = __builtin_alloca(size + 1);

	*room = 0;
	roomy();
	KEEP_FRAME();
}

NOINLINE static int with_varargs(int count, ...)
{
	__builtin_va_list list;

	__builtin_va_start(list, count);
	with_alloca(__builtin_va_arg(list, unsigned));
	__builtin_va_end(list);
	return count;
}

#ifdef __arm__
/* No compiler writes this prologue, so the agent has to scan from here. */
void odd_frame(void (*run)(void));
__asm__(".pushsection .text\n.syntax unified\n.arm\n.balign 4\n.type odd_frame, %function\n"
	"odd_frame: .cfi_startproc\n"
	"push {r4, lr}\n.cfi_def_cfa_offset 8\n.cfi_offset lr, -4\n"
	"b 1f\n1: sub sp, sp, #256\n.cfi_def_cfa_offset 264\n"
	"mov r4, #0\nstr r4, [sp, #4]\nblx r0\nadd sp, sp, #256\npop {r4, pc}\n"
	".cfi_endproc\n.size odd_frame, . - odd_frame\n"
#ifdef __thumb__
	".thumb\n"
#endif
	".popsection");
#elif defined(__x86_64__)
/* The agent reads no DWARF expression, so it has to scan from here. */
void odd_frame(void (*run)(void));
__asm__(".pushsection .text\n.type odd_frame, @function\nodd_frame: .cfi_startproc\n"
	"push %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset %rbx, -16\nsub $512, %rsp\n"
	".cfi_escape 0x0f, 3, 0x77, 0x90, 0x04\n" /* The caller's sp is rsp + 528. */
	"call *%rdi\nadd $512, %rsp\n.cfi_def_cfa %rsp, 16\npop %rbx\n.cfi_def_cfa_offset 8\nret\n"
	".cfi_endproc\n.size odd_frame, . - odd_frame\n.popsection");
#else
#define odd_frame(run) run()
#endif

static void unreadable(char **arguments)
{
	for (long i = 0; i < number(arguments[0]); i++) {
		litter((unsigned)i * 2654435761u);
		odd_frame(roomy);
	}
}

static void stale(char **arguments)
{
	for (long i = 0; i < number(arguments[0]); i++) {
		litter((unsigned)i * 2654435761u);
		roomy();
		with_varargs(1, (unsigned)i % 1000);
	}
}

static void in_handler(int signal)
{
	other_site();
	KEEP_FRAME();
}

static void in_coroutine(void)
{
	by_calloc();
	KEEP_FRAME();
}

NOINLINE static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		by_malloc();
	KEEP_FRAME();
}

static void odd_stacks(char **arguments)
{
	recurse(300);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = in_handler }, NULL);
	raise(SIGUSR1);
#ifdef __GLIBC__
	static ucontext_t back, coroutine;
	static char stack[16384];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &back;
	makecontext(&coroutine, in_coroutine, 0);
	swapcontext(&back, &coroutine);
#endif
}

static void two_sites(char **arguments)
{
	for (long i = number(arguments[0]) / 4; i--;) {
		for (int j = 0; j < 3; j++)
			churn_thrice(32);
		churn(32);
	}
}

/* One site with sizes far below and near the interval, and one at it. */
static void mixed_sizes(char **arguments)
{
	for (long i = number(arguments[0]); i--;) {
		for (size_t j = 0; j <= 64; j++)
			churn(j < 64 ? 4096 : 262144);
		churn_thrice(524288);
	}
}

static void hold(char **arguments)
{
	for (long i = number(arguments[0]); i--;)
		other_site();
}

/* 100 steps that each keep 1000 bytes, and allocate and free 9000. */
static void steps(char **arguments)
{
	for (int i = 0; i < 100; i++) {
		keep(malloc(1000));
		churn(9000);
	}
}

static void wait_for(const char *file)
{
	for (int tries = 0; access(file, F_OK) != 0; tries++) {
		CHECK(tries < 6000);
		usleep(10000);
	}
}

static void idle(char **arguments)
{
	by_malloc();
	for (int i = 1; arguments[i]; i++) {
		raise((int)number(arguments[0]));
		wait_for(arguments[i]);
	}
	_exit(0);
}

static void functions(char **arguments)
{
	void *volatile earlier = malloc(123);
	char *text = GetHeapProfile();

	CHECK(!IsHeapProfilerRunning() && !*text);
	free(text);
	HeapProfilerDump("stopped");
	HeapProfilerStop();
	HeapProfilerStart("first");
	HeapProfilerStart("ignored");
	CHECK(IsHeapProfilerRunning() == 1);
	free(earlier);
	by_malloc();
	HeapProfilerDump("my reason");
	text = GetHeapProfile();
	CHECK(write(STDOUT_FILENO, text, strlen(text)) > 0);
	free(text);
	by_calloc();
	HeapProfilerStop();
	CHECK(!IsHeapProfilerRunning());
	HeapProfilerStart("second");
	free(kept[0]);
	other_site();
}

static void plugins(char **arguments)
{
	for (long round = 0; round < number(arguments[0]); round++) {
		for (char **path = arguments + 1; *path; path++) {
			void *library = dlopen(*path, RTLD_NOW);

			CHECK(library);

			void *(*make)(void) = dlsym(library, "make");

			if (!round)
				printf("%p\n", make);
			keep(make());
			dlclose(library);
		}
	}
}

static void census(char **arguments)
{
	char line[256];
	FILE *status = fopen("/proc/self/status", "r");

	while (fgets(line, sizeof(line), status))
		if (strncmp(line, "Threads:", 8) == 0 || strncmp(line, "SigCgt:", 7) == 0)
			fputs(line, stdout);
	fclose(status);
	for (char **entry = environ; *entry; entry++)
		if (strstr(*entry, "EAPPROFILE"))
			puts(*entry);
}

static char *read_text(const char *path)
{
	static char text[32768];
	int fd = open(path, O_RDONLY);
	size_t size = 0;

	for (ssize_t got; (got = read(fd, text + size, sizeof(text) - 1 - size)) > 0;)
		size += (size_t)got;
	close(fd);
	text[size] = '\0';
	return text;
}

/* The bytes of all writable mappings, and the resident KiB, which under qemu-arm are qemu's. */
static void print_mapped(void)
{
	size_t total = 0;

	for (char *at = read_text("/proc/self/maps"); *at; at = strchr(at, '\n') + 1) {
		size_t start = strtoul(at, &at, 16), end = strtoul(at + 1, &at, 16);

		total += at[2] == 'w' ? end - start : 0;
	}
	dprintf(STDOUT_FILENO, "%zu %ld\n", total,
		number(strstr(read_text("/proc/self/smaps_rollup"), "Rss:") + 4));
}

static void footprint(char **arguments)
{
	void **chain = NULL;

	stale(arguments);
	for (long i = number(arguments[1]); i--;) {
		void **link = malloc(sizeof(*link));

		*link = chain;
		chain = link;
	}
	print_mapped();
	for (void **next; chain; chain = next) {
		next = *chain;
		free(chain);
	}
	print_mapped();
}

NOINLINE static void pairs_at(int depth, long count)
{
	if (depth)
		pairs_at(depth - 1, count);
	for (long i = 0; !depth && i < count; i++) {
		last = malloc(24);
		free(last);
	}
	KEEP_FRAME();
}

/* With this function, main and libc's three, the stack has 16 frames. */
static void pairs(char **arguments)
{
	pairs_at(10, number(arguments[0]));
	KEEP_FRAME();
}

RUN_CASES(CASE(family), CASE(paths), CASE(stale), CASE(unreadable), CASE(odd_stacks),
	  CASE(two_sites), CASE(mixed_sizes), CASE(hold), CASE(steps), CASE(idle), CASE(functions),
	  CASE(plugins), CASE(census), CASE(footprint), CASE(pairs))
