/* Cases for the leak check. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

struct node {
	struct node *next;
	char payload[36];
};

static void *volatile last, *volatile global, *volatile interior, *volatile empty;
static __thread void *volatile local;
static sem_t ready;

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the leaks are the point. */

NOINLINE static void lose_plain(void)
{
	last = malloc(100);
	last = NULL;
}

NOINLINE static struct node *make_node(struct node *next)
{
	struct node *node = malloc(sizeof(*node));

	node->next = next;
	return node;
}

NOINLINE static void lose_list(void)
{
	struct node *volatile *head = malloc(24);

	*head = NULL;
	for (int i = 0; i < 5; i++)
		*head = make_node(*head);
}

NOINLINE static void lose_ring(void)
{
	struct node *first = make_node(NULL);

	first->next = make_node(make_node(first));
	last = first;
	last = NULL;
}

/* The freed array still holds the pointers. */
NOINLINE static void lose_elements(void)
{
	void *volatile *array = malloc(16 * sizeof(*array));

	for (int i = 0; i < 16; i++)
		array[i] = malloc(11);
	free((void *)array);
}

NOINLINE static void lose_large(void)
{
	last = malloc(140000);
	last = NULL;
}

static void *lose_in_thread(void *arg)
{
	void *volatile block = malloc(333);

	(void)block;
	return NULL;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* A returned function's locals lie where exit's frames will. */
NOINLINE static void clear_stack(void)
{
	volatile char room[4096];

	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
}

__attribute__((destructor)) static void destruct(void)
{
	printf("destructed\n");
}

static void leaky(char **arguments)
{
	pthread_t thread;

	global = make_node(make_node(NULL));
	pthread_create(&thread, NULL, lose_in_thread, NULL);
	pthread_join(thread, NULL);
	lose_list();
	lose_ring();
	lose_elements();
	lose_large();
	for (int i = 0; i < 1000; i++)
		lose_plain();
	clear_stack();
}

static void *hold_on_stack(void *arg)
{
	void *volatile block = malloc(10);

	local = malloc(20);
	sem_post(&ready);
	/* An interrupted sleep would end the program with another status. */
	CHECK(sleep(1000) == 0);
	return block;
}

static void *hold_in_register(void *arg)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);

	uintptr_t block = ~(uintptr_t)malloc(30);

	__asm__ volatile("" : "+r"(block));
	clear_stack();
	sem_post(&ready);
	for (block = ~block;;)
		__asm__ volatile("" : "+r"(block));
	return NULL;
}

/* Its only block is nearly always inside realloc, and holds the only pointer to another. */
static void *keep_moving(void *arg)
{
	void **block = malloc(16);

	*block = malloc(40);
	sem_post(&ready);
	for (unsigned i = 0;; i++) {
		block = realloc(block, i % 2 ? 16 : 50000);
		CHECK(block);
	}
	return NULL;
}

static void *finish_at_once(void *arg)
{
	return malloc(50);
}

NOINLINE static void hold_oddly(void)
{
	void *volatile *mapped =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *volatile *roomy = malloc(sizeof(*roomy) + 1);
	pthread_key_t key;

	*mapped = malloc(60);
	roomy[malloc_usable_size((void *)roomy) / sizeof(*roomy) - 1] = make_node(make_node(NULL));
	global = (void *)roomy;
	interior = malloc(70);
	interior = (char *)interior + 69;
	empty = malloc(0); /* NOLINT: on purpose. */
	local = malloc(80);
	pthread_key_create(&key, NULL);
	pthread_setspecific(key, malloc(90));
	setenv("NAME", "value", 1);
}

static void clean(char **arguments)
{
	void *(*const holders[])(void *) = { hold_on_stack, hold_in_register, keep_moving };
	void *volatile own = malloc(5);
	pthread_t thread;

	sem_init(&ready, 0, 0);
	for (size_t i = 0; i < sizeof(holders) / sizeof(*holders); i++) {
		pthread_create(&thread, NULL, holders[i], NULL);
		sem_wait(&ready);
	}
	/* Its result waits for a join. */
	pthread_create(&thread, NULL, finish_at_once, NULL);
	hold_oddly();
	usleep(20000);
	clear_stack();
	exit(own ? 5 : 0);
}

static void in_child(char **arguments)
{
	int status;

	if (fork() == 0) {
		lose_plain();
		exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static void many(char **arguments)
{
	for (int i = 0; i < 40000; i++)
		global = make_node(global);
}

RUN_CASES(CASE(leaky), CASE(clean), CASE(in_child), CASE(many))
