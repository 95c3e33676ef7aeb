#include "core/lanes.h"

#define LANES 8

/* A capture starts below `ring_size` and may run on past it, so that it is never split. */
struct lane {
	atomic_int busy;
	atomic_size_t head, tail;
	char *ring;
};

static struct lane lanes[LANES];
static size_t ring_size, capture_room;

bool lanes_open(struct capture_limits limits)
{
	if (!ring_size) {
		size_t room = capture_max_size(limits), size = 2 * room + 16384;
		char *memory = sys_allocate(LANES * (size + room));

		if (!memory)
			return false;
		for (size_t i = 0; i < LANES; i++)
			lanes[i].ring = memory + i * (size + room);
		capture_room = room;
		ring_size = size;
	}
	for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
		lane->tail = lane->head;
	return true;
}

static size_t after(size_t offset, const struct capture *capture)
{
	offset += sizeof(*capture) + capture->word_count * sizeof(*capture->words);
	return offset < ring_size ? offset : 0;
}

struct lane *lanes_claim(struct capture **capture)
{
	for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
		if (atomic_exchange(&lane->busy, 1))
			continue;

		size_t head = lane->head, tail = lane->tail, reach = head + capture_room;

		if (head < tail ? reach < tail : tail || reach < ring_size) {
			*capture = (void *)(lane->ring + head);
			return lane;
		}
		lane->busy = 0;
	}
	return NULL;
}

bool lanes_release(struct lane *lane, const struct capture *capture)
{
	size_t head = lane->head, tail = lane->tail;

	if (capture)
		lane->head = head = after(head, capture);
	lane->busy = 0;
	return (head < tail ? head + ring_size : head) - tail > ring_size / 4;
}

void lanes_drain(void (*take)(struct capture *))
{
	for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
		for (size_t head = lane->head, tail = lane->tail; tail != head; lane->tail = tail) {
			struct capture *capture = (void *)(lane->ring + tail);

			tail = after(tail, capture);
			take(capture);
		}
	}
}

void lanes_settle(void)
{
	int waits = 0;

	for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
		while (lane->busy && waits++ < 1000)
			sys_wait(&lane->busy, 1, MS(1));
}

void lanes_after_fork(void)
{
	for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
		lane->busy = 0;
}
