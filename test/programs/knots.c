/*
 * knots END SCENARIO...: ties threads into deadlocks, and into things that only look like them.
 * It prints "NAME TID" for each thread, and makes the file `tied` once all of them are blocked.
 * END is "stay", or "abort" for a watchdog that then ends the process. Each thread blocks in
 * `take`, unless its scenario says otherwise.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define MOST_THREADS 64

typedef pthread_mutex_t mutex;

mutex apple, berry, ring_a, ring_b, mirror, gate, slow_a, slow_b, orphan, pi_a, pi_b;
mutex busy_a, busy_b, plain, guarded, outer;
struct {
	char before[24];
	mutex lock;
} state;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static mutex *heap, *shared;
static sem_t empty;

static struct strand {
	const char *name;
	mutex *held, *wanted;
	void (*last)(struct strand *);
	pthread_t handle;
	volatile int tid, is_holding, is_going;
} * strands;
static int count;
static volatile int *is_time;

/* musl's default mutex stores no owner, and its checking one refuses to wait for itself. */
#ifdef __GLIBC__
#define USUAL PTHREAD_MUTEX_NORMAL
#else
#define USUAL PTHREAD_MUTEX_ERRORCHECK
#endif

enum {
	INHERITS = 1,
	ROBUST = 2,
	SHARED = 4
};

static mutex *make(mutex *lock, int type, int more)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	if (more & INHERITS)
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (more & ROBUST)
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	if (more & SHARED)
		pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(lock, &attributes);
	return lock;
}

static int is_asleep(const struct strand *strand)
{
	char path[64], text[256] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", strand->tid);

	const int fd = open(path, O_RDONLY);
	const ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	return size <= 0 || strstr(text, ") S ");
}

static void await_sleep(const struct strand *strand)
{
	for (int times = 0; times < 3; usleep(2000))
		times = strand->is_going && is_asleep(strand) ? times + 1 : 0;
}

KEPT static void take(struct strand *strand)
{
	pthread_mutex_lock(strand->wanted);
	abort();
}

KEPT static void take_for_a_day(struct strand *strand)
{
	pthread_mutex_timedlock(strand->wanted, &(struct timespec){ time(NULL) + 86400, 0 });
	abort();
}

/* The thread before it must be in the kernel first, so that this one is refused. */
KEPT static void take_second(struct strand *strand)
{
	strand->is_going = 0;
	await_sleep(strand - 1);
	strand->is_going = 1;
	take(strand);
}

KEPT static void join_previous(struct strand *strand)
{
	pthread_join(strand[-1].handle, NULL);
	abort();
}

KEPT static void rest(struct strand *strand)
{
	for (;;)
		pause();
}

static void leave(struct strand *strand)
{
}

KEPT static void read_table(struct strand *strand)
{
	pthread_rwlock_rdlock(&table);
	abort();
}

KEPT static void write_table(struct strand *strand)
{
	pthread_rwlock_wrlock(&table);
	abort();
}

KEPT static void await_news(struct strand *strand)
{
	pthread_mutex_lock(strand->wanted);
	pthread_cond_wait(&news, strand->wanted);
	abort();
}

/* The thread before it wakes from its condition, and cannot get its mutex back. */
KEPT static void announce(struct strand *strand)
{
	strand->is_going = 0;
	await_sleep(strand - 1);
	pthread_mutex_lock(&guarded);
	pthread_cond_signal(&news);
	await_sleep(strand - 1);
	strand->is_going = 1;
	take(strand);
}

KEPT static void await_token(struct strand *strand)
{
	sem_wait(&empty);
	abort();
}

KEPT static void print_line(struct strand *strand)
{
	fputs("never\n", stderr);
	abort();
}

/* Each holds one lock at a time, so no cycle ever exists. Looks at different moments show one. */
KEPT static void contend(struct strand *strand)
{
	for (unsigned turn = (unsigned)(strand - strands);; turn++) {
		mutex *lock = turn & 1 ? &busy_a : &busy_b;

		pthread_mutex_lock(lock);
		usleep(300 + turn * 2654435761U % 3000);
		pthread_mutex_unlock(lock);
	}
}

static void *run(void *arg)
{
	struct strand *strand = arg;

	prctl(PR_SET_NAME, strand->name);
	strand->tid = (int)syscall(SYS_gettid);
	if (strand->held)
		pthread_mutex_lock(strand->held);
	if (!strcmp(strand->name, "scribe"))
		pthread_rwlock_wrlock(&table);
	if (!strcmp(strand->name, "hoarder"))
		flockfile(stderr);
	dprintf(1, "%s %d\n", strand->name, strand->tid);
	strand->is_holding = 1;
	while (!*is_time)
		usleep(2000);
	strand->is_going = 1;
	strand->last(strand);
	return NULL;
}

static void add(const char *name, mutex *held, mutex *wanted, void (*last)(struct strand *))
{
	struct strand *strand = &strands[count++];
	pthread_attr_t attributes;

	*strand = (struct strand){ name, held, wanted, last };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_create(&strand->handle, &attributes, run, strand);
	while (!strand->is_holding)
		usleep(500);
}

static void *shared_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void add_two_processes(void)
{
	const int parent = getpid();

	shared = shared_memory(2 * sizeof(mutex));
	make(shared, USUAL, SHARED);
	make(shared + 1, USUAL, SHARED);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(0);
		dprintf(1, "process %d\n", getpid());
		add("child", shared + 1, shared, take);
		rest(NULL);
	}
	while (!strands[count].is_holding)
		usleep(500);
	count++;
	add("parent", shared, shared + 1, take);
}

static void add_scenario(const char *name)
{
	if (!strcmp(name, "pair")) {
		add("left", make(&apple, USUAL, 0), make(&berry, PTHREAD_MUTEX_RECURSIVE, 0), take);
		add("right", &berry, &apple, take);
		add("behind", make(&state.lock, PTHREAD_MUTEX_ERRORCHECK, 0), &apple, take);
		add("last", NULL, &state.lock, take);
	} else if (!strcmp(name, "ring")) {
		add("one", make(&ring_a, USUAL, ROBUST), make(&ring_b, USUAL, INHERITS), take);
		add("two", &ring_b, heap = make(malloc(sizeof(mutex)), USUAL, 0), take);
		add("three", heap, &ring_a, take);
	} else if (!strcmp(name, "self")) {
		add("selfish", make(&mirror, PTHREAD_MUTEX_NORMAL, ROBUST * (USUAL != 0)), &mirror,
		    take);
	} else if (!strcmp(name, "join")) {
		add("joined", NULL, make(&gate, USUAL, 0), take);
		add("joiner", &gate, NULL, join_previous);
	} else if (!strcmp(name, "timed")) {
		add("patient", make(&slow_a, USUAL, 0), make(&slow_b, USUAL, 0), take);
		add("hasty", &slow_b, &slow_a, take_for_a_day);
	} else if (!strcmp(name, "ended")) {
		add("deserter", make(&orphan, USUAL, 0), NULL, leave);
		add("heir", NULL, &orphan, take);
	} else if (!strcmp(name, "refused")) {
		add("early", make(&pi_a, PTHREAD_MUTEX_NORMAL, INHERITS),
		    make(&pi_b, PTHREAD_MUTEX_NORMAL, INHERITS), take);
		add("late", &pi_b, &pi_a, take_second);
	} else if (!strcmp(name, "rwlock")) {
		add("scribe", NULL, NULL, rest);
		add("reader", NULL, NULL, read_table);
		add("editor", NULL, NULL, write_table);
	} else if (!strcmp(name, "monitor")) {
		add("listener", make(&outer, USUAL, 0), make(&guarded, USUAL, 0), await_news);
		add("herald", NULL, &outer, announce);
	} else if (!strcmp(name, "harmless")) {
		sem_init(&empty, 0, 0);
		add("owner", &plain, NULL, rest);
		add("queued", NULL, &plain, take);
		add("token", NULL, NULL, await_token);
		add("hoarder", NULL, NULL, rest);
		add("printer", NULL, NULL, print_line);
	} else if (!strcmp(name, "busy")) {
		make(&busy_a, USUAL, 0);
		make(&busy_b, USUAL, 0);
		for (int i = 0; i < 6; i++)
			add("busy", NULL, NULL, contend);
	} else if (!strcmp(name, "shared")) {
		add_two_processes();
	} else {
		exit(2);
	}
}

int main(int argc, char **argv)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	strands = shared_memory(MOST_THREADS * sizeof(*strands));
	is_time = shared_memory(sizeof(*is_time));
	for (int i = 2; i < argc; i++)
		add_scenario(argv[i]);
	*is_time = 1;
	for (int i = 0; i < count; i++)
		await_sleep(&strands[i]);
	close(creat("tied", 0666));
	if (!strcmp(argv[1], "abort"))
		abort();
	rest(NULL);
}
