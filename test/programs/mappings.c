/* Programs whose memory must not be read carelessly. None of them leaks, unless it says so. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

#define PAGE 4096
#define STACK (16 * PAGE)
#define BOTH (PROT_READ | PROT_WRITE)

SPINNER(work)

static void *volatile kept;

static char *map(void *wish, size_t size, int flags, int fd)
{
	char *start = mmap(wish, size, BOTH,
			   flags | (wish ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

static char *page_after(void *address)
{
	return (char *)(((uintptr_t)address + PAGE - 1) & -(uintptr_t)PAGE);
}

NOINLINE static void allocate_and_work(void)
{
	for (int i = 0; i < 10; i++) {
		kept = malloc(10);
		free(kept);
		work(0.04);
	}
}

/* It has no frame, so on ARM its sp points just past the end of its stack. */
static void spin_with_no_frame(void)
{
	static volatile int count;

	while (count < 30000000)
		count++;
}

static void call_on(char *stack, void (*function)(void))
{
	static ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK };
	away.uc_link = &home;
	makecontext(&away, function, 0);
	swapcontext(&home, &away);
}

static void run_on(char *stack)
{
	call_on(stack, allocate_and_work);
}

/* The agent has seen the whole stack readable before the guards come. */
static void *carve(void *unused)
{
	char room[STACK + 3 * PAGE], *low = page_after(room);

	allocate_and_work();
	CHECK(mprotect(low, PAGE, PROT_NONE) == 0);
	CHECK(mprotect(low + PAGE + STACK, PAGE, PROT_NONE) == 0);
	run_on(low + PAGE);
	allocate_and_work();
	CHECK(mprotect(low, STACK + 2 * PAGE, BOTH) == 0);
	return unused;
}

static void carved_stack(char **arguments)
{
	carve(NULL);
}

static void carved_in_thread(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, carve, NULL) == 0);
	pthread_join(thread, NULL);
}

static void *come_and_go(void *page)
{
	for (;;) {
		CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
		CHECK(mprotect(page, PAGE, BOTH) == 0);
	}
	return NULL;
}

static void restless_neighbour(char **arguments)
{
	char *stack = map(NULL, STACK + PAGE, MAP_PRIVATE, -1);
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, come_and_go, stack + STACK) == 0);
	usleep(300000);
	for (int i = 0; i < 3; i++)
		run_on(stack);
}

static char *watched;
static size_t watched_size;

/* A stream's last flush comes after the leak check. */
static ssize_t print_mapped(void *cookie, const char *bytes, size_t size)
{
	int map = open("/proc/self/pagemap", O_RDONLY), count = 0;
	uint64_t entry;

	for (size_t at = 0; at < watched_size; at += PAGE) {
		CHECK(pread(map, &entry, 8, (off_t)((uintptr_t)(watched + at) / PAGE * 8)) == 8);
		count += (int)(entry >> 63);
	}
	dprintf(1, "%d\n", count);
	return (ssize_t)size;
}

/* At the very end, prints how many of these pages anybody has read or written. */
static void watch(char *start, size_t size)
{
	watched = start;
	watched_size = size;
	fputc(0, fopencookie(NULL, "w", (cookie_io_functions_t){ .write = print_mapped }));
}

NOINLINE static void hide_block_in(void *volatile *place)
{
	*place = malloc(777);
}

/* Leaves no copy of an address on the stack. */
NOINLINE static void scrub(void)
{
	for (volatile char wiped[2 * PAGE], *at = wiped; at < wiped + sizeof(wiped); at++)
		*at = 0;
}

static void sparse(char **arguments)
{
	const size_t size = 600 << 20;
	char *start =
		strcmp(*arguments, "block") == 0
			? page_after(kept = malloc(size / 4 + PAGE)) + (256 << 10)
			: map(NULL, size,
			      MAP_NORESERVE | (**arguments == 's' ? MAP_SHARED : MAP_PRIVATE), -1);

	hide_block_in((void **)(start + 64 * PAGE));
	watch(start, size / 8);
	scrub();
}

/* The file is never touched. It lies right above a coroutine's stack. */
static void data_file(char **arguments)
{
	char *stack = map(NULL, STACK + PAGE, MAP_PRIVATE, -1);
	int flags = *arguments[1] == 's' ? MAP_SHARED : MAP_PRIVATE;

	watch(map(stack + STACK, PAGE, flags, open(*arguments, O_RDWR)), PAGE);
	allocate_and_work();
	run_on(stack);
	call_on(stack, spin_with_no_frame);
	work(0.6);
}

/* On an x86 with protection keys, such code cannot be read. */
static void execute_only(char **arguments)
{
	char *first = page_after((char *)allocate_and_work + 1) - PAGE;

	CHECK(mprotect(first, PAGE, PROT_EXEC) == 0);
	allocate_and_work();
}

/* qemu's "edu" device keeps what is written to this register. */
static void pointer_in_device(char **arguments)
{
	char *registers = map(NULL, PAGE, MAP_SHARED, open(*arguments, O_RDWR));

	hide_block_in((void **)(registers + 0x80));
	scrub();
}

static void pointer_in_shared_file(char **arguments)
{
	int fd = open(*arguments, O_RDWR | O_CREAT, 0600);

	CHECK(ftruncate(fd, PAGE) == 0);
	hide_block_in((void **)map(NULL, PAGE, MAP_SHARED, fd));
	scrub();
}

static void pointer_under_protection(char **arguments)
{
	static char data[3 * PAGE] = { 1 };
	char *page = strcmp(*arguments, "block") == 0  ? valloc(PAGE)
		     : strcmp(*arguments, "data") == 0 ? page_after(data + PAGE)
						       : map(NULL, PAGE, MAP_PRIVATE, -1);

	kept = page;
	hide_block_in((void **)page);
	CHECK(mprotect(page, PAGE, *arguments[1] == 'n' ? PROT_NONE : PROT_READ) == 0);
	scrub();
}

NOINLINE static void *give_kernel_a_stack(void *idles)
{
	CHECK(sigaltstack(&(stack_t){ .ss_sp = malloc(STACK), .ss_size = STACK }, NULL) == 0);
	scrub();
	kept = NULL;
	while (idles && pause())
		continue;
	return NULL;
}

static void unusual_pointers(char **arguments)
{
	pthread_t thread;

	kept = &thread;
	CHECK(pthread_create(&thread, NULL, give_kernel_a_stack, &thread) == 0);
	while (kept)
		usleep(1000);
	give_kernel_a_stack(NULL);
	hide_block_in(&kept);
	kept = (char *)kept + 777;
	scrub();
}

static void *go_deaf(void *unused)
{
	const unsigned long long all = ~0ull;

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
	kept = NULL;
	while (pause())
		continue;
	return unused;
}

/* It does leak, but that cannot be known. */
static void deaf_thread(char **arguments)
{
	pthread_t thread;

	hide_block_in(&kept);
	CHECK(pthread_create(&thread, NULL, go_deaf, NULL) == 0);
	while (kept)
		usleep(1000);
	scrub();
}

NOINLINE static void hand_over(void (*release)(void *))
{
	void *blocks[50];

	for (int i = 0; i < 50; i++)
		blocks[i] = malloc(2000);
	for (int i = 0; i < 50; i++)
		release(blocks[i]);
}

static void deep_binding(char **arguments)
{
	void *plugin = dlopen(*arguments, RTLD_NOW | RTLD_DEEPBIND);

	CHECK(plugin);
	hand_over((void (*)(void *))dlsym(plugin, "plugin_release"));
	if (arguments[1])
		dlclose(plugin);
	scrub();
}

/* all_executable PROGRAM ARGS...: as on a processor that cannot forbid execution. */
static void all_executable(char **arguments)
{
	CHECK(personality(READ_IMPLIES_EXEC) != -1);
	execv(*arguments, arguments);
	CHECK(!"exec");
}

RUN_CASES(CASE(carved_stack), CASE(carved_in_thread), CASE(restless_neighbour), CASE(sparse),
	  CASE(data_file), CASE(execute_only), CASE(pointer_in_device),
	  CASE(pointer_in_shared_file), CASE(pointer_under_protection), CASE(unusual_pointers),
	  CASE(deaf_thread), CASE(deep_binding), CASE(all_executable))
