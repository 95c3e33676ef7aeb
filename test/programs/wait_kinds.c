/*
 * wait_kinds ROUNDS MILLISECONDS [KIND...]: every kind of wait at once, or those named. The thread
 * named X waits in in_X, for about that long in each round. Where it needs help to go on, that
 * comes from the thread X+, which meanwhile sleeps in `delay`. It prints what wait_truth.h
 * describes.
 */
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "wait_truth.h"

#define BULK (256 << 10)

struct scene {
	nanoseconds length;
	pthread_cond_t condition;
	const char *name, *helper_name;
	void (*wait)(struct scene *);
	void (*help)(struct scene *);    /* It calls `delay` once. */
	void (*prepare)(struct scene *); /* The waiter calls it before each round. */
	pthread_barrier_t barrier;
	pthread_mutex_t mutex;
	pthread_rwlock_t rwlock;
	sem_t semaphore;
	pthread_t thread;
	int is_ready, pipe[2], sockets[2], poller, counter, file, child;
	char *pages, *bulk;
};

static long rounds;
static nanoseconds mean;

NOINLINE static void meet(struct scene *it)
{
	pthread_barrier_wait(&it->barrier);
	KEEP_FRAME();
}

NOINLINE static void delay(struct scene *it)
{
	meet(it);
	TIMED("delay", rest(it->length));
}

static struct timespec in_an_hour(void)
{
	return (struct timespec){ .tv_sec = time(NULL) + 3600 };
}

#define STEP(name) NOINLINE static void name(struct scene *it)
#define WAIT(name, statement)                                                                      \
	STEP(in_##name)                                                                            \
	{                                                                                          \
		TIMED(#name, statement);                                                           \
	}
#define MUTEX_WAIT(name)                                                                           \
	STEP(in_##name)                                                                            \
	{                                                                                          \
		give_back(&it->mutex, #name, TAKE(&it->mutex, #name));                             \
	}

MUTEX_WAIT(mutex)
MUTEX_WAIT(recursive)
MUTEX_WAIT(errorcheck)
MUTEX_WAIT(adaptive)
MUTEX_WAIT(robust)
MUTEX_WAIT(inherit)
MUTEX_WAIT(shared)

STEP(in_timedlock)
{
	struct timespec limit = in_an_hour();

	TIMED("timedlock", CHECK(pthread_mutex_timedlock(&it->mutex, &limit) == 0));
	give_back(&it->mutex, it->name, now());
}

STEP(hold_mutex)
{
	nanoseconds taken = TAKE(&it->mutex, "hold_mutex");

	delay(it);
	give_back(&it->mutex, it->name, taken);
}

STEP(in_rwlock)
{
	TIMED("rwlock", CHECK(pthread_rwlock_rdlock(&it->rwlock) == 0));
	pthread_rwlock_unlock(&it->rwlock);
}

STEP(hold_rwlock)
{
	pthread_rwlock_wrlock(&it->rwlock);
	delay(it);
	pthread_rwlock_unlock(&it->rwlock);
}

STEP(in_condition)
{
	pthread_mutex_lock(&it->mutex);
	TIMED("condition", while (!it->is_ready) pthread_cond_wait(&it->condition, &it->mutex));
	it->is_ready = 0;
	pthread_mutex_unlock(&it->mutex);
}

STEP(signal_condition)
{
	delay(it);
	pthread_mutex_lock(&it->mutex);
	it->is_ready = 1;
	pthread_mutex_unlock(&it->mutex);
	pthread_cond_signal(&it->condition);
}

WAIT(semaphore, expect(sem_wait(&it->semaphore), 0))

STEP(post)
{
	delay(it);
	sem_post(&it->semaphore);
}

NOINLINE static void *short_life(void *scene)
{
	prctl(PR_SET_NAME, "short-lived");
	rest(((struct scene *)scene)->length);
	return NULL;
}

STEP(create_thread)
{
	CHECK(pthread_create(&it->thread, NULL, short_life, it) == 0);
}

WAIT(join, CHECK(pthread_join(it->thread, NULL) == 0))

STEP(create_child)
{
	CHECK((it->child = fork()) >= 0);
	if (it->child == 0) {
		short_life(it);
		_exit(0);
	}
}

WAIT(child, expect(waitpid(it->child, NULL, 0), it->child))

STEP(write_file)
{
	if (!it->file)
		it->file = scratch_file();
	expect(pwrite(it->file, it->bulk, BULK, 0), BULK);
}

STEP(evict_file)
{
	write_file(it);
	fsync(it->file);
	posix_fadvise(it->file, 0, 0, POSIX_FADV_DONTNEED);
}

STEP(map_file)
{
	if (it->pages)
		munmap(it->pages, BULK);
	evict_file(it);
	it->pages = mmap(NULL, BULK, PROT_READ, MAP_SHARED, it->file, 0);
	CHECK(it->pages != MAP_FAILED);
}

WAIT(fsync, expect(fsync(it->file), 0))
WAIT(file_read, expect(pread(it->file, it->bulk, BULK, 0), BULK))
WAIT(page_fault, sink = (unsigned)*(volatile char *)it->pages)
WAIT(pipe, expect(read(it->pipe[0], it->bulk, 1), 1))

STEP(feed_pipe)
{
	delay(it);
	expect(write(it->pipe[1], "", 1), 1);
}

/* A stop by a signal or a tracer cuts the next two short. */
WAIT(full_pipe, expect(write(it->pipe[1], it->bulk, BULK), BULK))
WAIT(socket, expect(recv(it->sockets[0], it->bulk, 2, MSG_WAITALL), 2))

STEP(drain_pipe)
{
	delay(it);
	for (long left = BULK; left > 0;)
		left -= read(it->pipe[0], it->bulk + BULK, (size_t)left);
}

STEP(feed_socket)
{
	expect(write(it->sockets[1], "", 1), 1);
	delay(it);
	expect(write(it->sockets[1], "", 1), 1);
}

STEP(in_epoll)
{
	struct epoll_event event;

	TIMED("epoll", expect(epoll_wait(it->poller, &event, 1, -1), 1));
	expect(read(it->pipe[0], it->bulk, 1), 1);
}

STEP(in_poll)
{
	struct pollfd wanted = { .fd = it->pipe[0], .events = POLLIN };

	TIMED("poll", expect(poll(&wanted, 1, -1), 1));
	expect(read(it->pipe[0], it->bulk, 1), 1);
}

WAIT(eventfd, expect(read(it->counter, it->bulk, 8), 8))

STEP(feed_eventfd)
{
	delay(it);
	eventfd_write(it->counter, 1);
}

WAIT(sleep, rest(it->length))
WAIT(empty_poll, expect(poll(NULL, 0, (int)(it->length / MS)), 0))

STEP(in_empty_select)
{
	struct timeval time = { (long)(it->length / (1000 * MS)),
				(long)(it->length / 1000 % 1000000) };

	TIMED("empty_select", expect(select(0, NULL, NULL, NULL, &time), 0));
}

STEP(in_signal)
{
	struct timespec time = { (long)(it->length / (1000 * MS)),
				 (long)(it->length % (1000 * MS)) };
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	TIMED("signal", interrupted += sigtimedwait(&wanted, NULL, &time) < 0 && errno == EINTR);
}

#define SCENE(kind, ...)                                                                           \
	{                                                                                          \
		.name = #kind, .helper_name = #kind "+", .wait = in_##kind, __VA_ARGS__            \
	}

static struct scene scenes[] = {
	SCENE(mutex, .help = hold_mutex),
	SCENE(recursive, .help = hold_mutex),
	SCENE(errorcheck, .help = hold_mutex),
	SCENE(adaptive, .help = hold_mutex),
	SCENE(robust, .help = hold_mutex),
	SCENE(inherit, .help = hold_mutex),
	SCENE(shared, .help = hold_mutex),
	SCENE(timedlock, .help = hold_mutex),
	SCENE(rwlock, .help = hold_rwlock),
	SCENE(condition, .help = signal_condition),
	SCENE(semaphore, .help = post),
	SCENE(join, .prepare = create_thread),
	SCENE(child, .prepare = create_child),
	SCENE(fsync, .prepare = write_file),
	SCENE(file_read, .prepare = evict_file),
	SCENE(page_fault, .prepare = map_file),
	SCENE(pipe, .help = feed_pipe),
	SCENE(full_pipe, .help = drain_pipe),
	SCENE(socket, .help = feed_socket),
	SCENE(epoll, .help = feed_pipe),
	SCENE(poll, .help = feed_pipe),
	SCENE(eventfd, .help = feed_eventfd),
	SCENE(sleep),
	SCENE(empty_poll),
	SCENE(empty_select),
	SCENE(signal),
};

NOINLINE static void waiter(void *scene)
{
	struct scene *it = scene;
	unsigned seed = (unsigned)(it - scenes);

	for (long i = 0; i < rounds; i++) {
		it->length = about(mean, &seed);
		if (it->prepare)
			it->prepare(it);
		meet(it);
		it->wait(it);
		meet(it);
	}
}

NOINLINE static void helper(void *scene)
{
	struct scene *it = scene;

	for (long i = 0; i < rounds; i++) {
		it->help(it);
		meet(it);
	}
}

static void set_up(struct scene *it)
{
	struct epoll_event readable = { .events = EPOLLIN };

	pthread_barrier_init(&it->barrier, NULL, it->help ? 2 : 1);
	make_mutex(&it->mutex, it->name);
	pthread_rwlock_init(&it->rwlock, NULL);
	pthread_cond_init(&it->condition, NULL);
	sem_init(&it->semaphore, 0, 0);
	CHECK(pipe(it->pipe) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, it->sockets) == 0);
	fcntl(it->pipe[1], F_SETPIPE_SZ, BULK / 4); /* It is larger with large pages. */
	it->poller = epoll_create1(0);
	CHECK(epoll_ctl(it->poller, EPOLL_CTL_ADD, it->pipe[0], &readable) == 0);
	CHECK((it->counter = eventfd(0, 0)) >= 0 && (it->bulk = calloc(2, BULK)));
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	rounds = number(argv[1]);
	mean = number(argv[2]) * MS;
	begin_account();
	for (struct scene *it = scenes; it < scenes + sizeof(scenes) / sizeof(*it); it++) {
		int is_wanted = argc == 3;

		for (int i = 3; i < argc; i++)
			is_wanted |= strcmp(argv[i], it->name) == 0;
		if (!is_wanted)
			continue;
		set_up(it);
		start_thread(it->name, waiter, it);
		if (it->help)
			start_thread(it->helper_name, helper, it);
	}
	join_all();
	print_account();
	return 0;
}
