#include <string.h>

#include "core/rings.h"
#include "kernel.h"
#include "unit.h"

#define PRODUCERS 12
#define EACH_SENDS 1000

static const struct capture_limits limits = { .bytes = 4096, .words = 96 };
static bool arrived[PRODUCERS][EACH_SENDS];
static size_t arrivals;
static atomic_uint finished;

static uintptr_t word_of(const struct capture *capture, size_t index)
{
	return (uintptr_t)capture->snapshot.tid << 24 | capture->snapshot.weight << 8 | index;
}

/* Like the sampler, it uses all of its room, and then passes on only a part. */
static void fill(struct capture *capture, size_t producer, size_t number)
{
	memset(capture, 0xee, capture_max_size(limits));
	capture->snapshot.tid = (uint32_t)producer;
	capture->snapshot.weight = (uint32_t)number;
	capture->word_count = random_below(limits.words + 1);
	for (size_t i = 0; i < capture->word_count; i++)
		capture->words[i] = (struct stack_word){ capture->word_count, word_of(capture, i) };
}

static bool try_send(size_t producer, size_t number)
{
	struct capture *capture;
	struct ring *ring = rings_claim(&capture);

	if (!ring)
		return false;
	fill(capture, producer, number);
	rings_release(ring, capture);
	return true;
}

/* The real consumer drops words too, which must not move the next capture. */
static void receive(struct capture *capture)
{
	const struct snapshot *snapshot = &capture->snapshot;

	CHECK(snapshot->tid < PRODUCERS && snapshot->weight < EACH_SENDS);
	CHECK(!arrived[snapshot->tid][snapshot->weight]);
	arrived[snapshot->tid][snapshot->weight] = true;
	arrivals++;
	for (size_t i = 0; i < capture->word_count; i++) {
		CHECK_EQUAL(capture->words[i].address, capture->word_count);
		CHECK_EQUAL(capture->words[i].value, word_of(capture, i));
	}
	capture->word_count = 0;
}

static void produce_or_consume(size_t index)
{
	if (index == PRODUCERS) {
		while (finished < PRODUCERS) {
			rings_drain(receive);
			sys_sleep(50);
		}
		return;
	}
	for (size_t number = 0; number < EACH_SENDS; number++)
		while (!try_send(index, number))
			sys_sleep(200);
	finished++;
}

TEST(rings_deliver_each_capture_of_many_threads_once_and_whole)
{
	CHECK(rings_open(limits));
	run_threads(PRODUCERS + 1, produce_or_consume);
	rings_drain(receive);
	CHECK_EQUAL(arrivals, PRODUCERS * EACH_SENDS);
}

TEST(rings_refuse_a_capture_rather_than_overwrite_one)
{
	CHECK(rings_open(limits));
	for (int round = 0; round < 30; round++) {
		size_t sent = 0;

		while (try_send(0, sent))
			CHECK(++sent < EACH_SENDS);
		CHECK(sent > 64);
		rings_drain(receive);
		CHECK_EQUAL(arrivals, sent);
		arrivals = 0;
		memset(arrived, 0, sizeof(arrived));
	}
}

/* A ring that is filled to its very end must not look empty. */
TEST(rings_hold_captures_of_the_largest_size)
{
	const struct capture_limits large = { .words = 4096 };
	struct capture *capture;
	uint32_t sent = 0;

	CHECK(rings_open(large));
	for (struct ring *ring; (ring = rings_claim(&capture)); sent++) {
		CHECK(sent < EACH_SENDS);
		*capture = (struct capture){ .snapshot.weight = sent, .word_count = large.words };
		for (size_t i = 0; i < large.words; i++)
			capture->words[i] = (struct stack_word){ large.words, word_of(capture, i) };
		rings_release(ring, capture);
	}
	rings_drain(receive);
	CHECK(sent >= 8);
	CHECK_EQUAL(arrivals, sent);
}

TEST(rings_ask_for_a_drain_before_the_first_is_full)
{
	struct capture *capture;
	struct ring *first = NULL;
	size_t sent = 0;

	CHECK(rings_open(limits));
	for (bool asked = false; !asked; sent++) {
		struct ring *ring = rings_claim(&capture);

		first = first ? first : ring;
		CHECK(ring && ring == first);
		fill(capture, 0, sent);
		asked = rings_release(ring, capture);
	}
	CHECK(sent > 1);
}

TEST(rings_pass_on_nothing_that_was_withdrawn_or_left_from_an_earlier_profile)
{
	struct capture *capture;

	CHECK(rings_open(limits) && try_send(0, 0) && rings_open(limits));

	struct ring *ring = rings_claim(&capture);

	fill(capture, 0, 1);
	rings_release(ring, NULL);
	rings_drain(receive);
	CHECK_EQUAL(arrivals, 0);
}

TEST(rings_that_other_threads_held_are_free_after_a_fork)
{
	struct capture *capture;

	CHECK(rings_open(limits));
	for (int held = 0; rings_claim(&capture); held++)
		CHECK(held < 100);
	rings_after_fork();
	CHECK(try_send(0, 0));
}

TEST(rings_open_once_memory_is_there)
{
	kernel.refuses_memory = true;
	CHECK(!rings_open(limits));
	kernel.refuses_memory = false;
	CHECK(rings_open(limits) && try_send(0, 0));
}
