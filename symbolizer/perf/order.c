#include "perf/order.h"

#include <string.h>

static bool is_earlier(const struct waiting_record *a, const struct waiting_record *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

/* The queue is a binary heap, with the earliest record first. */
static void push(struct perf_order *order, struct waiting_record added)
{
	size_t at = order->waiting.count;

	(void)PUSH(order->waiting);
	for (; at && is_earlier(&added, &order->waiting.at[(at - 1) / 2]); at = (at - 1) / 2)
		order->waiting.at[at] = order->waiting.at[(at - 1) / 2];
	order->waiting.at[at] = added;
}

static struct waiting_record pop(struct perf_order *order)
{
	struct waiting_record *heap = order->waiting.at;
	const size_t count = --order->waiting.count;
	const struct waiting_record first = heap[0], last = heap[count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static void pass_on_first(struct perf_order *order)
{
	const struct waiting_record first = pop(order);

	order->take(order->arg, &first.record);
	if (first.is_copy) {
		order->copied_bytes -= first.record.body.size;
		free((void *)first.record.body.data);
	}
}

void perf_order_add(struct perf_order *order, const struct perf_record *record, uint64_t time,
		    bool must_copy)
{
	struct waiting_record added = { time, order->added++, *record, must_copy };
	const size_t size = record->body.size;

	if (!time) {
		order->take(order->arg, record);
		return;
	}
	if (must_copy) {
		added.record.body.data = memcpy(reallocate(NULL, size, 1), record->body.data, size);
		order->copied_bytes += size;
	}
	push(order, added);
	order->latest = MAX(order->latest, time);
	while (order->waiting.count > PERF_MAX_WAITING ||
	       order->copied_bytes > PERF_MAX_WAITING_BYTES)
		pass_on_first(order);
}

void perf_order_end_round(struct perf_order *order)
{
	while (order->waiting.count && order->waiting.at->time <= order->safe_time)
		pass_on_first(order);
	order->safe_time = order->latest;
}

void perf_order_finish(struct perf_order *order)
{
	while (order->waiting.count)
		pass_on_first(order);
	RELEASE(order->waiting);
}
