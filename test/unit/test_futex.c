/* Owners of locks: in this machine's real glibc, and in copies of other layouts and of impostors.
 */
#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "shared/futex_labels.h"
#include "unit.h"

#define BASE 0x10000
#define AT (BASE + 64)
#define TID 4711
#define WAITERS 0x80000000u

enum {
	WAIT = 0,
	WAIT_PRIVATE = 128,
	BITSET_PRIVATE = 128 | 256 | 9,
	BITSET_SHARED = 256 | 9,
	LOCK_PI_PRIVATE = 128 | 6,
	LOCK_PI2_PRIVATE = 128 | 13,
};

/* From BASE on. The futex is at AT. */
static uint32_t memory[64];
static uint32_t *const futex = memory + 16;

static size_t read_memory(struct process_view *view, board_word address, void *out, size_t size)
{
	const size_t left = address - BASE < sizeof(memory) ? BASE + sizeof(memory) - address : 0;

	(void)view;
	size = size < left ? size : left;
	if (size)
		memcpy(out, (char *)memory + (address - BASE), size);
	return size;
}

struct example {
	const char *name;
	unsigned word_size;
	uint32_t operation, value;
	int first; /* The index of the first of `words`. The futex has 0. */
	uint32_t words[16];
	enum futex_type type;
	uint32_t owner;
	bool is_timed;
};

/* clang-format off */
static const struct example locks[] = {
	{ "normal", 4, WAIT_PRIVATE, 2, 0, { 2, 0, TID, 0, 1, 0 }, FUTEX_MUTEX, TID, false },
	{ "taken anew", 4, WAIT_PRIVATE, 2, 0, { 1, 0, TID, 512, 3, 0 }, FUTEX_MUTEX, TID, false },
	{ "timed", 4, BITSET_PRIVATE, 2, 0, { 2, 0, TID, 2, 1, 0 }, FUTEX_MUTEX, TID, true },
	{ "recursive", 4, WAIT_PRIVATE, 2, 0, { 2, 5, TID, 1, 1, 0 }, FUTEX_MUTEX, TID, false },
	{ "adaptive", 4, WAIT_PRIVATE, 2, 0, { 2, 0, TID, 3, 1, 40 }, FUTEX_MUTEX, TID, false },
	{ "shared", 4, WAIT, 2, 0, { 2, 0, TID, 128, 1, 0 }, FUTEX_MUTEX, TID, false },
	{ "ceiling", 4, WAIT_PRIVATE, 9 << 19 | 2, 0, { 9 << 19 | 2, 1, TID, 64, 1, 0 }, FUTEX_MUTEX, TID, false },
	{ "robust", 4, WAIT, WAITERS | 9, 0, { WAITERS | TID, 1, TID, 144, 1, AT }, FUTEX_MUTEX, TID, false },
	{ "recovering", 4, WAIT, WAITERS | TID, 0, { WAITERS | TID, 1, INT32_MAX, 144 }, FUTEX_MUTEX, TID, false },
	{ "inheriting", 4, LOCK_PI_PRIVATE, 0, 0, { WAITERS | TID }, FUTEX_PRIORITY_MUTEX, TID, false },
	{ "inheriting 2", 8, LOCK_PI2_PRIVATE, 0, 0, { WAITERS | TID }, FUTEX_PRIORITY_MUTEX, TID, true },
	{ "join", 4, BITSET_SHARED, TID, 0, { TID, AT + 4, -20u }, FUTEX_JOIN, TID, false },
	{ "old join", 4, WAIT, TID, 0, { TID, 77, AT + 8, -20u }, FUTEX_JOIN, TID, false },
	{ "join of 2", 8, WAIT, 2, 0, { 2, 0, AT, 0, AT, 0, -32u, -1u }, FUTEX_JOIN, 2, false },
	{ "reader", 4, BITSET_PRIVATE, 3, -2, { 11, 0, 3, 1, 0, 0, 0, TID }, FUTEX_RWLOCK_FOR_READING, TID, false },
	{ "writer", 8, WAIT_PRIVATE, 3, -3, { 3, 0, 1, 3, 0, 0, TID, 0 }, FUTEX_RWLOCK_FOR_WRITING, TID, false },
	{ "musl", 4, WAIT_PRIVATE, WAITERS | TID, -1, { 2, WAITERS | TID, 1, AT + 20, AT + 20, 0, AT + 12 }, FUTEX_MUTEX, TID, false },
	{ "wide musl", 8, WAIT_PRIVATE, WAITERS | TID, -1, { 1, TID, 1, 0, 0, 2, AT + 48, 0, AT + 48, 0, 0, 0, AT + 32 }, FUTEX_MUTEX, TID, false },
	{ "musl's default", 4, WAIT_PRIVATE, WAITERS | 16, -1, { 0, WAITERS | 16, 1 }, FUTEX_OWNERLESS_MUTEX, 0, false },
	{ "musl's abandoned", 4, WAIT_PRIVATE, 3u << 30, -1, { 2, 3u << 30, 1, AT, AT }, FUTEX_ABANDONED_MUTEX, 0, false },
};

static const struct example impostors[] = {
	{ .name = "free", 4, WAIT_PRIVATE, 2, 0, { 0, 0, 0, 0, 0, 0 } },
	{ .name = "stale owner", 4, WAIT_PRIVATE, 2, 0, { 0, 0, TID, 0, 1, 0 } },
	{ .name = "malloc", 4, WAIT_PRIVATE, 2, 0, { 2, 0, 1, 0, 0x21a40, 0 } },
	{ .name = "empty malloc", 8, WAIT_PRIVATE, 2, 0, { 2, 0, 1 } },
	{ .name = "stdio", 4, WAIT_PRIVATE, 2, 0, { 2, 1, 0x8c4c0, 1, 1, 0x8c4c0 } },
	{ .name = "Rust", 4, 128 | 9, 2, 0, { 2, 0, TID, 0, 1, 0 } },
	{ .name = "a count, but not recursive", 4, WAIT_PRIVATE, 2, 0, { 2, 1, TID, 0, 1, 0 } },
	{ .name = "shared, but a private wait", 4, WAIT_PRIVATE, 2, 0, { 2, 0, TID, 128, 1, 0 } },
	{ .name = "a list, but not robust", 8, WAIT_PRIVATE, 2, 0, { 2, 0, TID, 1, 0, 0, AT } },
	{ .name = "no tid", 4, WAIT_PRIVATE, 2, 0, { 2, 0, 5 << 20, 0, 1, 0 } },
	{ .name = "a shared counter", 4, WAIT, TID, 0, { TID, 1, 2, 3 } },
	{ .name = "readers", 4, BITSET_PRIVATE, 2, -2, { 10, 0, 2, 1, 0, 0, 0, 0 } },
	{ .name = "musl's inner lock", 4, WAIT_PRIVATE, WAITERS | 3, -1, { 1, WAITERS | 3, 1, AT, AT } },
};
/* clang-format on */

/* musl's mutex is aligned, and so its futex is not. */
static void check(const struct example *example)
{
	const int shift = example->first == -1 && example->word_size == 8;
	struct process_view view = { .word_size = example->word_size, .read = read_memory };
	const struct futex_wait wait = { AT + 4u * (unsigned)shift, example->operation,
					 example->value, example->is_timed };
	uint32_t owner = 1;

	memset(memory, 0, sizeof(memory));
	memcpy(futex + example->first + shift, example->words, sizeof(example->words));

	const enum futex_type type = futex_read_owner(&wait, &view, &owner);

	if (type != example->type || owner != example->owner)
		FAIL("%s: type %d, owner %u", example->name, type, owner);
}

TEST(futex_reads_each_layout)
{
	for (size_t i = 0; i < COUNT(locks); i++)
		check(&locks[i]);
}

TEST(futex_finds_no_owner_in_impostors)
{
	for (size_t i = 0; i < COUNT(impostors); i++)
		check(&impostors[i]);
}

TEST(futex_reads_the_real_glibc)
{
	const int types[] = { PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE,
			      PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ADAPTIVE_NP };
	struct process_view view = { .word_size = sizeof(void *), .read = read_memory };

	for (size_t i = 0; i < 2 * COUNT(types); i++) {
		const struct futex_wait wait = { AT, i % 2 ? WAIT : WAIT_PRIVATE, 2, false };
		pthread_mutexattr_t attributes;
		pthread_mutex_t mutex;
		uint32_t owner;

		pthread_mutexattr_init(&attributes);
		pthread_mutexattr_settype(&attributes, types[i / 2]);
		pthread_mutexattr_setpshared(&attributes, (int)(i % 2));
		pthread_mutex_init(&mutex, &attributes);
		pthread_mutex_lock(&mutex);
		memcpy(futex, &mutex, sizeof(mutex));
		pthread_mutex_unlock(&mutex);
		CHECK_EQUAL(futex_read_owner(&wait, &view, &owner), FUTEX_MUTEX);
		CHECK_EQUAL(owner, gettid());
		memcpy(futex, &mutex, sizeof(mutex));
		CHECK_EQUAL(futex_read_owner(&wait, &view, &owner), FUTEX_UNKNOWN);
		pthread_mutex_destroy(&mutex);
	}
}

TEST(futex_reads_a_lock_at_either_end_of_its_mapping)
{
	const uint32_t mutex[] = { 2, 0, TID, 0, 1, 0 };
	struct process_view view = { .word_size = 4, .read = read_memory };
	struct futex_wait wait = { BASE, WAIT_PRIVATE, 2, false };
	uint32_t owner;

	memcpy(memory, mutex, sizeof(mutex));
	CHECK_EQUAL(futex_read_owner(&wait, &view, &owner), FUTEX_MUTEX);
	wait.address = BASE + sizeof(memory) - sizeof(mutex);
	memcpy(memory + COUNT(memory) - COUNT(mutex), mutex, sizeof(mutex));
	CHECK_EQUAL(futex_read_owner(&wait, &view, &owner), FUTEX_MUTEX);
	wait.address += 4;
	memcpy(memory + COUNT(memory) - COUNT(mutex) + 1, mutex, sizeof(mutex) - 4);
	CHECK_EQUAL(futex_read_owner(&wait, &view, &owner), FUTEX_UNKNOWN);
}

TEST(futex_tells_waits_by_their_arguments)
{
	struct futex_wait wait;

	CHECK(!futex_wait_of((uint64_t[]){ AT, 129, 1, 0 }, &wait));
	CHECK(futex_may_release((uint64_t[]){ AT, 129, 1, 0 }));
	CHECK(futex_may_release((uint64_t[]){ AT, 135, 0, 0 }));
	CHECK(!futex_may_release((uint64_t[]){ AT, 133, 1, 1 }));
	CHECK(futex_wait_of((uint64_t[]){ AT, BITSET_PRIVATE, 0, AT }, &wait) && wait.is_timed);
	CHECK(!futex_may_have_owner(&wait));
	wait.value = 1;
	CHECK(!futex_may_have_owner(&wait));
	wait.value = WAITERS;
	CHECK(!futex_may_have_owner(&wait));
	wait.value = WAITERS | 5;
	CHECK(futex_may_have_owner(&wait));
	CHECK(futex_is_call(EM_ARM, 422) && !futex_is_call(EM_AARCH64, 240));
}

TEST(futex_is_not_taken_from_a_call_that_has_returned)
{
	struct snapshot arm = { .system_call = 241, .registers = { AT, WAIT_PRIVATE, 2 } };
	struct snapshot x86 = { .system_call = 203,
				.registers = { (board_word)-512, 2, [4] = WAIT_PRIVATE, AT } };
	struct futex_call call;

	CHECK(futex_call_in(EM_ARM, &arm, &call) && call.wait.address == AT);
	CHECK(futex_call_in(EM_X86_64, &x86, &call) && call.wait.address == AT);
	arm.registers[0] = x86.registers[0] = 0;
	CHECK(!futex_call_in(EM_ARM, &arm, &call) && !futex_call_in(EM_X86_64, &x86, &call));
	arm.registers[0] = (uint32_t)-4;
	CHECK(!futex_call_in(EM_ARM, &arm, &call));
}
