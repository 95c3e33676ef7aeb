#include "recorder/perf_ring.h"

#include <linux/mman.h>
#include <sys/auxv.h>

#include "runtime/system.h"

#define SAMPLE_TIME_AT (sizeof(struct perf_event_header) + offsetof(struct perf_sample_start, time))

/* A 32-bit processor cannot read the kernel's 64-bit position in one step. Its low half serves. */
#define LOW_HALF(position) ((uint32_t *)&(position) + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))

size_t perf_page_size(void)
{
	return getauxval(AT_PAGESZ);
}

/* A 32-bit processor divides 64-bit numbers slowly, and successive times are close together. */
uint64_t perf_microseconds(uint64_t nanoseconds)
{
	static uint64_t base_us, base_ns;

	if (nanoseconds - base_ns > UINT32_MAX) {
		base_us = nanoseconds / 1000;
		base_ns = base_us * 1000;
	}
	return base_us + (uint32_t)(nanoseconds - base_ns) / 1000;
}

long perf_ring_map(struct perf_ring *ring, int fd, uint32_t size, enum ring_role role)
{
	/* Every page of a ring for switches is soon used, and one call maps them faster than a
	 * fault for each. */
	const int flags = MAP_SHARED | (role >= RING_SWITCHES ? MAP_POPULATE : 0);
	void *memory;
	const long result = fd < 0 ? fd
				   : sys_map(&memory, perf_page_size() + size,
					     PROT_READ | PROT_WRITE, flags, fd);

	*ring = (struct perf_ring){ .fd = fd, .size = size, .role = role };
	if (result)
		return result;
	ring->control = memory;
	ring->data = (const uint8_t *)memory + perf_page_size();
	return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (ring->control)
		sys_release(ring->control, perf_page_size() + ring->size);
	if (ring->fd >= 0)
		sys(close, ring->fd);
}

static void view_at(const struct perf_ring *ring, uint32_t position, size_t size,
		    struct wire_bytes pieces[2])
{
	const uint32_t start = position & (ring->size - 1), room = ring->size - start;

	pieces[0] = (struct wire_bytes){ ring->data + start, size < room ? size : room };
	pieces[1] = (struct wire_bytes){ ring->data, size - pieces[0].size };
}

/* Any field can wrap, since a stack copy that reaches the end of user space can have any size. */
static void copy_at(const struct perf_ring *ring, uint32_t position, void *to, size_t size)
{
	struct wire_bytes pieces[2];

	view_at(ring, position, size, pieces);
	__builtin_memcpy(to, pieces[0].data, pieces[0].size);
	if (pieces[1].size)
		__builtin_memcpy((char *)to + pieces[0].size, pieces[1].data, pieces[1].size);
}

static inline uint64_t number_at(const struct perf_ring *ring, uint32_t position)
{
	uint64_t number;

	if (position % sizeof(number) == 0)
		return *(const uint64_t *)(ring->data + (position & (ring->size - 1)));
	copy_at(ring, position, &number, sizeof(number));
	return number;
}

/* Reads a record's header, and returns its time. */
static uint64_t look_at(const struct perf_ring *ring, uint32_t position,
			struct perf_event_header *header)
{
	const union {
		uint64_t number;
		struct perf_event_header header;
	} first = { number_at(ring, position) };

	*header = first.header;
	position +=
		(uint32_t)(header->type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_AT
							      : header->size - sizeof(uint64_t));
	return number_at(ring, position);
}

static void look_at_first(struct perf_ring *ring)
{
	if (!perf_ring_is_empty(ring))
		ring->time = look_at(ring, ring->tail, &ring->header);
}

static bool lacks_room(const struct perf_ring *ring, uint32_t head)
{
	return head - ring->tail + ring->largest_record >= ring->size;
}

void perf_ring_refresh(struct perf_ring *ring)
{
	const uint32_t head = __atomic_load_n(LOW_HALF(ring->control->data_head), __ATOMIC_ACQUIRE);
	const bool was_empty = perf_ring_is_empty(ring);

	if (head == ring->head)
		return;
	for (struct perf_event_header header; ring->head != head; ring->head += header.size) {
		const uint64_t time = look_at(ring, ring->head, &header);

		if (header.type == PERF_RECORD_LOST && !ring->loss_time)
			ring->loss_time = ring->latest_time;
		if (time > ring->latest_time)
			ring->latest_time = time;
	}
	ring->is_full = lacks_room(ring, head) || head == ring->full_head;
	ring->full_head = head;
	if (ring->is_full && !ring->loss_time)
		ring->loss_time = ring->latest_time;
	if (was_empty)
		look_at_first(ring);
}

void perf_ring_view(const struct perf_ring *ring, uint32_t offset, size_t size,
		    struct wire_bytes pieces[2])
{
	view_at(ring, ring->tail + offset, size, pieces);
}

const uint64_t *perf_ring_numbers(const struct perf_ring *ring, uint32_t offset, size_t count,
				  uint64_t *room)
{
	const uint32_t start = (ring->tail + offset) & (ring->size - 1);

	if (start % sizeof(*room) == 0 && count * sizeof(*room) <= ring->size - start)
		return (const uint64_t *)(ring->data + start);
	copy_at(ring, start, room, count * sizeof(*room));
	return room;
}

void perf_ring_copy(const struct perf_ring *ring, uint32_t offset, void *to, size_t size)
{
	copy_at(ring, ring->tail + offset, to, size);
}

uint64_t perf_ring_number(const struct perf_ring *ring, uint32_t offset)
{
	return number_at(ring, ring->tail + offset);
}

void perf_ring_visit(const struct perf_ring *ring, bool skips_first,
		     void (*visit)(const struct perf_ring *copy, void *arg), void *arg)
{
	for (struct perf_ring copy = *ring; !perf_ring_is_empty(&copy); look_at_first(&copy)) {
		if (!skips_first || copy.tail != ring->tail)
			visit(&copy, arg);
		copy.tail += copy.header.size;
	}
}

void perf_ring_drop(struct perf_ring *ring)
{
	const uint64_t tail = ring->control->data_tail + ring->header.size;

	__sync_synchronize();
	*(volatile uint64_t *)&ring->control->data_tail = tail;

	const uint32_t head = __atomic_load_n(LOW_HALF(ring->control->data_head), __ATOMIC_RELAXED);

	/* If the ring has filled since the last refresh, the next one finds room in it again. */
	if (lacks_room(ring, head))
		ring->full_head = head;
	ring->tail += ring->header.size;
	ring->dropped_time = ring->time;
	look_at_first(ring);
}
