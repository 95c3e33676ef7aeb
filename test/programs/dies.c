/* Dies in the way that its first argument names, always below run(). */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noinline, noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define ALTERNATE_SIZE 65536

static int *volatile bad_pointer = (int *)8;
static void (*volatile callback)(void);
static volatile size_t amount;
static volatile int filler, never;
static pthread_barrier_t ready;

static inline __attribute__((always_inline)) void store(int *at)
{
	*at = 1; /* FAULT */
}

KEPT static void parse(void)
{
	store(bad_pointer); /* INLINED */
}

KEPT static void in_libc(void)
{
	static char from[100];

	amount = sizeof(from);
	memcpy(bad_pointer, from, amount);
	NO_TAIL_CALL();
}

KEPT static void dispatch(void)
{
	callback(); /* BAD CALL */
	NO_TAIL_CALL();
}

KEPT static void forward(void)
{
	callback();
}

KEPT static void before_forward(void)
{
	forward();
	NO_TAIL_CALL();
}

KEPT static void recurse(const volatile int *outer)
{
	if (!*outer)
		recurse(outer);
	NO_TAIL_CALL();
}

KEPT static void overflow(void)
{
	volatile int local = 0;

	recurse(&local);
}

KEPT static void pong(unsigned depth);

KEPT static void ping(unsigned depth)
{
	volatile char frame[1000];

	frame[0] = 0;
	if (!never)
		pong(depth + 1);
	frame[1] = frame[0];
}

KEPT static void pong(unsigned depth)
{
	ping(depth);
	NO_TAIL_CALL();
}

KEPT static void *overflow_thread(void *unused)
{
	ping(0);
	return unused;
}

KEPT static void huge_frame(void)
{
	volatile char frame[16 << 20];

	frame[amount] = 1;
	frame[1] = frame[0];
}

KEPT static void give_up(void)
{
	if (!never)
		abort();
}

KEPT static void check(void)
{
	assert(never);
}

KEPT static void on_signal(int number)
{
	if (number == SIGUSR1)
		parse();
	else
		give_up();
	NO_TAIL_CALL();
}

KEPT static void on_signal_with_info(int number, siginfo_t *info, void *context)
{
	on_signal(number);
	NO_TAIL_CALL();
}

static void handle(int number, int flags, void *stack)
{
	struct sigaction action = { .sa_flags = flags | (stack ? SA_ONSTACK : 0) };

	if (flags & SA_SIGINFO)
		action.sa_sigaction = on_signal_with_info;
	else
		action.sa_handler = on_signal;
	if (stack)
		sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = ALTERNATE_SIZE }, NULL);
	sigaction(number, &action, NULL);
}

KEPT static void interrupted(void)
{
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

KEPT static void *interrupted_thread(void *stack)
{
	handle(SIGUSR1, SA_SIGINFO, stack);
	interrupted();
	return NULL;
}

KEPT static void fill(char *buffer)
{
	for (size_t i = 0; i < amount; i++)
		((volatile char *)buffer)[i] = (char)filler;
}

KEPT static void victim(void)
{
	char buffer[16];

	if (filler & 0x100)
		memset(buffer, filler, amount);
	else if (callback)
		((void (*)(char *))callback)(buffer);
	else
		fill(buffer);
	__asm__ volatile("" ::"r"(buffer) : "memory");
}

#ifdef __x86_64__
/* Its return address now follows bytes that look like a call to somewhere far away. */
KEPT static void misled(void)
{
	extern const char after_lookalike[];

	__asm__(".pushsection .text, 1; .byte 0xe8, 0xc3, 0x0f, 0x1f, 0x80; after_lookalike: ret; "
		".popsection");
	((const char *volatile *)__builtin_frame_address(0))[1] = after_lookalike;
	parse();
	NO_TAIL_CALL();
}
#endif

KEPT static void around_victim(void)
{
	victim();
	NO_TAIL_CALL();
}

KEPT static void wait_forever(int number)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

	pthread_barrier_wait(&ready);
	if (number % 3 == 0) {
		pthread_mutex_lock(&lock);
		while (!never)
			pthread_cond_wait(&condition, &lock);
	}
	while (!never)
		if (number % 3 == 1)
			sleep(1000);
}

KEPT static void *worker(void *number)
{
	volatile char secret[64];

	for (size_t i = 0; i < sizeof(secret); i++)
		secret[i] = (char)("TFDSFU.."[i % 8] - 1);
	if (!number) {
		pthread_barrier_wait(&ready);
		usleep(100000);
		parse();
	}
	wait_forever((int)(long)number);
	return (void *)(long)secret[0];
}

static void in_threads(void *(*start)(void *), void *first, long count)
{
	pthread_t threads[8];

	pthread_barrier_init(&ready, NULL, (unsigned)count);
	for (long i = count; i--;)
		pthread_create(&threads[i], NULL, start, i ? (void *)i : first);
	pthread_join(threads[0], NULL);
}

/* It runs into the guard of its own stack from below, with nearly all of that stack free. */
KEPT static void *overrun_thread(void *unused)
{
	pthread_attr_t attributes;
	void *low;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	bad_pointer = (int *)low - 1;
	parse();
	return unused;
}

static void in_small_thread(void *(*start)(void *), size_t guard)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN) + 32768);
	pthread_attr_setguardsize(&attributes, guard);
	pthread_create(&thread, &attributes, start, NULL);
	pthread_join(thread, NULL);
}

static int flags_in(const char *word)
{
	return strstr(word, "info") ? SA_SIGINFO : 0;
}

KEPT static void run(const char *how, char **more)
{
	char on_stack[ALTERNATE_SIZE];

	if (!strcmp(how, "store")) {
		parse();
	} else if (!strcmp(how, "libc")) {
		in_libc();
	} else if (!strcmp(how, "call") || !strcmp(how, "tail-call")) {
		callback = (void (*)(void))(strcmp(*more, "heap") ? (void *)strtoul(*more, NULL, 0)
								  : calloc(1, 64));
		if (more[1])
			handle(SIGSEGV, flags_in(more[1]), NULL);
		if (!strcmp(how, "call"))
			dispatch();
		else
			before_forward();
	} else if (!strcmp(how, "overflow")) {
		if (*more)
			handle(SIGSEGV, flags_in(*more), malloc(ALTERNATE_SIZE));
		overflow();
	} else if (!strcmp(how, "thread-overflow")) {
		in_threads(overflow_thread, NULL, 1);
	} else if (!strcmp(how, "large-guard-overflow")) {
		in_small_thread(overflow_thread, 1 << 20);
	} else if (!strcmp(how, "overrun")) {
		in_small_thread(overrun_thread, 4096);
	} else if (!strcmp(how, "huge-frame")) {
		huge_frame();
	} else if (!strcmp(how, "abort")) {
		give_up();
	} else if (!strcmp(how, "assert")) {
		check();
	} else if (!strcmp(how, "handler")) {
		handle(SIGUSR1, flags_in(*more),
		       strstr(*more, "heap")    ? malloc(ALTERNATE_SIZE)
		       : strstr(*more, "stack") ? on_stack
						: NULL);
		interrupted();
	} else if (!strcmp(how, "thread-handler")) {
		in_threads(interrupted_thread, on_stack, 1);
	} else if (!strcmp(how, "smash")) {
		filler = (int)strtol(more[0], NULL, 0);
		amount = strtoul(more[1], NULL, 0);
		callback = more[2] ? (void (*)(void))fill : NULL;
		around_victim();
#ifdef __x86_64__
	} else if (!strcmp(how, "misled")) {
		misled();
#endif
	} else if (!strcmp(how, "threads")) {
		in_threads(worker, NULL, 7);
	}
	__asm__ volatile("" ::"r"(on_stack) : "memory");
}

int main(int count, char **words)
{
	if (count > 1)
		run(words[1], words + 2);
	return 0;
}
