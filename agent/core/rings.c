#include "core/rings.h"

#define RINGS 8

/* A capture starts below `ring_size` and may run on past it, so that it is never split. */
struct ring {
	atomic_int busy;
	atomic_size_t head, tail;
	char *memory;
};

static struct ring rings[RINGS];
static size_t ring_size, capture_room;

__attribute__((cold)) bool rings_open(struct capture_limits limits)
{
	if (!ring_size) {
		size_t room = capture_max_size(limits), size = 2 * room + 16384;
		char *memory = sys_allocate(RINGS * (size + room));

		if (!memory)
			return false;
		for (size_t i = 0; i < RINGS; i++)
			rings[i].memory = memory + i * (size + room);
		capture_room = room;
		ring_size = size;
	}
	for (struct ring *ring = rings; ring < rings + RINGS; ring++)
		ring->tail = ring->head;
	return true;
}

static size_t after(size_t offset, const struct capture *capture)
{
	offset += sizeof(*capture) + capture->word_count * sizeof(*capture->words);
	return offset < ring_size ? offset : 0;
}

struct ring *rings_claim(struct capture **capture)
{
	for (struct ring *ring = rings; ring < rings + RINGS; ring++) {
		if (atomic_exchange(&ring->busy, 1))
			continue;

		const size_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
		const size_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
		const size_t end = head + capture_room;

		if (head < tail ? end < tail : tail || end < ring_size) {
			*capture = (void *)(ring->memory + head);
			return ring;
		}
		ring->busy = 0;
	}
	return NULL;
}

bool rings_release(struct ring *ring, const struct capture *capture)
{
	size_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	const size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	if (capture)
		ring->head = head = after(head, capture);
	atomic_store_explicit(&ring->busy, 0, memory_order_release);
	return (head < tail ? head + ring_size : head) - tail > ring_size / 4;
}

bool rings_drain(void (*take)(struct capture *))
{
	bool took = false;

	for (struct ring *ring = rings; ring < rings + RINGS; ring++) {
		const size_t head = ring->head;

		for (size_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
		     tail != head;) {
			struct capture *capture = (void *)(ring->memory + tail);

			tail = after(tail, capture);
			take(capture);
			atomic_store_explicit(&ring->tail, tail, memory_order_release);
			took = true;
		}
	}
	return took;
}

__attribute__((cold)) void rings_settle(void)
{
	int waits = 0;

	for (struct ring *ring = rings; ring < rings + RINGS; ring++)
		while (ring->busy && waits++ < 1000)
			sys_wait(&ring->busy, 1, MS(1));
}

__attribute__((cold)) void rings_after_fork(void)
{
	for (struct ring *ring = rings; ring < rings + RINGS; ring++)
		ring->busy = 0;
}
