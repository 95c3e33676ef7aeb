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

long perf_ring_map(struct perf_ring *ring, int fd, uint32_t size, bool holds_samples)
{
	void *memory;
	const long result = fd < 0 ? fd
				   : sys_map(&memory, perf_page_size() + size,
					     PROT_READ | PROT_WRITE, MAP_SHARED, fd);

	*ring = (struct perf_ring){ .fd = fd, .size = size, .holds_samples = holds_samples };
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

/* Records and their fields of this size are aligned, so they do not wrap. */
static const void *at(const struct perf_ring *ring, uint32_t position)
{
	return ring->data + (position & (ring->size - 1));
}

static uint64_t time_at(const struct perf_ring *ring, uint32_t position)
{
	const struct perf_event_header *header = at(ring, position);
	const size_t offset = header->type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_AT
								 : header->size - sizeof(uint64_t);

	return *(const uint64_t *)at(ring, position + (uint32_t)offset);
}

static void look_at_first(struct perf_ring *ring)
{
	if (perf_ring_is_empty(ring))
		return;
	ring->header = *(const struct perf_event_header *)at(ring, ring->tail);
	ring->time = time_at(ring, ring->tail);
}

uint64_t perf_ring_refresh(struct perf_ring *ring)
{
	uint64_t latest = 0;

	ring->head = __atomic_load_n(LOW_HALF(ring->control->data_head), __ATOMIC_ACQUIRE);
	if (!perf_ring_is_empty(ring))
		ring->is_full = ring->head - ring->tail + ring->largest_record >= ring->size;
	for (uint32_t position = ring->tail; position != ring->head;) {
		const uint64_t time = time_at(ring, position);

		latest = time > latest ? time : latest;
		position += ((const struct perf_event_header *)at(ring, position))->size;
	}
	look_at_first(ring);
	return latest;
}

void perf_ring_view(const struct perf_ring *ring, uint32_t offset, size_t size,
		    struct wire_bytes pieces[2])
{
	const uint8_t *start = at(ring, ring->tail + offset);
	const size_t room = (size_t)(ring->data + ring->size - start);

	pieces[0] = (struct wire_bytes){ start, size < room ? size : room };
	pieces[1] = (struct wire_bytes){ ring->data, size - pieces[0].size };
}

void perf_ring_copy(const struct perf_ring *ring, uint32_t offset, void *to, size_t size)
{
	struct wire_bytes pieces[2];

	perf_ring_view(ring, offset, size, pieces);
	__builtin_memcpy(to, pieces[0].data, pieces[0].size);
	__builtin_memcpy((char *)to + pieces[0].size, pieces[1].data, pieces[1].size);
}

void perf_ring_drop(struct perf_ring *ring)
{
	const uint64_t tail = ring->control->data_tail + ring->header.size;

	ring->tail += ring->header.size;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	*(volatile uint64_t *)&ring->control->data_tail = tail;
	look_at_first(ring);
}
