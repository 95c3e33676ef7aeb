/*
 * Many things wait with the same arguments as a mutex, and have arbitrary data around their word:
 * glibc's locks for malloc and stdio, musl's conditions, and the locks of other runtimes. So an
 * owner is believed only if every field has a value that the library itself could have stored.
 */
#include "shared/futex.h"

#include <elf.h>

/* From linux/futex.h, which in older toolchains lacks the newer ones. */
enum operation {
	WAIT = 0,
	WAKE = 1,
	LOCK_PI = 6,
	UNLOCK_PI = 7,
	WAIT_BITSET = 9,
	WAIT_REQUEUE_PI = 11,
	LOCK_PI2 = 13,
};

#define PRIVATE_FLAG 128U
#define REALTIME_FLAG 256U
#define HAS_WAITERS 0x80000000U
#define OWNER_DIED 0x40000000U
#define TID_MASK 0x3fffffffU

/* The kernel's PID_MAX_LIMIT. */
#define TID_LIMIT (4U << 20)
/* A count of threads stays below this, and a pointer does not. */
#define COUNT_LIMIT 0x8000U

/* The value of a plain lock that has waiters. */
#define CONTENDED 2U

enum glibc_kind {
	GLIBC_RECURSIVE = 1,
	GLIBC_ADAPTIVE = 3,
	GLIBC_TYPE_MASK = 3,
	GLIBC_ROBUST = 16,
	GLIBC_CEILING = 64,
	GLIBC_SHARED = 128,
	GLIBC_NO_ELISION = 512,
};

/* A mutex with a priority ceiling keeps that above these bits of its word. */
#define GLIBC_BELOW_CEILING 0x7ffffU
/* In the owner's field of a robust mutex whose last owner died. */
#define GLIBC_INCONSISTENT 0x7fffffffU
/* In both futexes of a rwlock: bit 0 while a writer has it, and bit 1 if a thread waits. */
#define GLIBC_WRITTEN_AND_AWAITED 3U

enum musl_type {
	MUSL_TYPE_MASK = 3,
	MUSL_ROBUST = 4,
	MUSL_SHARED = 128,
};

/* What musl's default mutex stores in place of an owner. */
#define MUSL_BUSY 16U

#define WORDS_BEFORE 3
#define WORDS_AFTER 10

/* The memory around a futex, in 32-bit words. */
struct surroundings {
	const struct futex_wait *wait;
	struct process_view *view;
	bool is_wide;
	int first, end; /* The indices that could be read. That of the futex is 0. */
	uint32_t words[WORDS_BEFORE + WORDS_AFTER];
};

static uint32_t command_of(uint32_t operation)
{
	return operation & ~(PRIVATE_FLAG | REALTIME_FLAG);
}

static bool inherits_priority(const struct futex_wait *wait)
{
	return command_of(wait->operation) == LOCK_PI || command_of(wait->operation) == LOCK_PI2;
}

bool futex_is_shared(const struct futex_wait *wait)
{
	return !(wait->operation & PRIVATE_FLAG);
}

static bool is_tid(uint32_t value)
{
	return value && value < TID_LIMIT;
}

static bool is_count(uint32_t value)
{
	return value && value < COUNT_LIMIT;
}

bool futex_is_call(unsigned machine, uint64_t number)
{
	switch (machine) {
	case EM_ARM:
		return number == 240 || number == 422; /* The second is futex_time64. */
	case EM_AARCH64:
		return number == 98;
	case EM_X86_64:
		return number == 202;
	default:
		return false;
	}
}

bool futex_wait_of(const uint64_t arguments[FUTEX_ARGUMENTS], struct futex_wait *wait)
{
	const uint32_t command = command_of((uint32_t)arguments[1]);

	*wait = (struct futex_wait){
		.address = (board_word)arguments[0],
		.operation = (uint32_t)arguments[1],
		.value = (uint32_t)arguments[2],
		.is_timed = arguments[3] != 0,
	};
	return command == WAIT || command == WAIT_BITSET || command == WAIT_REQUEUE_PI ||
	       inherits_priority(wait);
}

bool futex_may_release(const uint64_t arguments[FUTEX_ARGUMENTS])
{
	const uint32_t command = command_of((uint32_t)arguments[1]);

	return command == WAKE || command == UNLOCK_PI;
}

bool futex_may_have_owner(const struct futex_wait *wait)
{
	const uint32_t value = wait->value;

	if (inherits_priority(wait))
		return true;
	/* Conditions and semaphores wait for 0 or 1, and musl's for the waiters' bit alone. */
	if (command_of(wait->operation) == WAIT_REQUEUE_PI || !value || value == HAS_WAITERS)
		return false;
	/* The kernel wakes a joiner through a shared futex. */
	if (futex_is_shared(wait) && is_tid(value))
		return true;
	/* The top bits are flags beside an owner or a count of readers. */
	return (value & GLIBC_BELOW_CEILING) == CONTENDED || value == GLIBC_WRITTEN_AND_AWAITED ||
	       value > TID_MASK;
}

/* A lock may lie at either end of its mapping. */
static bool read_surroundings(struct surroundings *around)
{
	for (int before = WORDS_BEFORE; before >= 0; before--) {
		const size_t size = around->view->read(
			around->view, around->wait->address - 4 * (board_word)before,
			around->words + WORDS_BEFORE - before, 4 * (size_t)(before + WORDS_AFTER));

		around->first = -before;
		around->end = (int)(size / 4) - before;
		if (around->end > 0)
			return true;
	}
	return false;
}

/* What could not be read has a value that no check accepts. */
static uint32_t word_at(const struct surroundings *around, int index)
{
	return index >= around->first && index < around->end ? around->words[WORDS_BEFORE + index]
							     : UINT32_MAX;
}

static uint64_t pointer_at(const struct surroundings *around, int index)
{
	return word_at(around, index) |
	       (around->is_wide ? (uint64_t)word_at(around, index + 1) << 32 : 0);
}

static bool are_zero(const struct surroundings *around, int first, int end)
{
	while (first < end && !word_at(around, first))
		first++;
	return first >= end;
}

static bool points_to(const struct surroundings *around, uint64_t address, uint64_t wanted)
{
	const size_t size = around->view->word_size;
	uint64_t found = 0;

	return around->view->read(around->view, (board_word)address, &found, size) == size &&
	       found == wanted;
}

/*
 * glibc's mutex is: lock, count, owner, kind, users, and one word for spins or the robust list.
 * With 64 bits it is: lock, count, owner, users, kind, spins, and the list's two pointers.
 */
static uint32_t glibc_kind(const struct surroundings *around)
{
	return word_at(around, around->is_wide ? 4 : 3) & ~(uint32_t)GLIBC_NO_ELISION;
}

static uint32_t glibc_mutex_owner(const struct surroundings *around)
{
	const struct futex_wait *wait = around->wait;
	const uint32_t kind = glibc_kind(around), type = kind & GLIBC_TYPE_MASK;
	const uint32_t ceiling = wait->value & ~GLIBC_BELOW_CEILING;
	const uint32_t state = word_at(around, 0) ^ ceiling, count = word_at(around, 1);
	const uint32_t flags =
		(ceiling ? GLIBC_CEILING : 0) | (futex_is_shared(wait) ? GLIBC_SHARED : 0);

	/* Only a timed lock uses the bitset call. Rust's mutex always does. */
	if (wait->value != (ceiling | CONTENDED) ||
	    (command_of(wait->operation) == WAIT_BITSET && !wait->is_timed))
		return 0;
	if ((state != 1 && state != CONTENDED) || kind != (type | flags))
		return 0;
	if (type == GLIBC_RECURSIVE ? !is_count(count) : count != (ceiling != 0))
		return 0;
	if (!is_count(word_at(around, around->is_wide ? 3 : 4)) ||
	    word_at(around, 5) >= (type == GLIBC_ADAPTIVE ? COUNT_LIMIT : 1))
		return 0;
	return !around->is_wide || are_zero(around, 6, 10) ? word_at(around, 2) : 0;
}

static uint32_t glibc_robust_owner(const struct surroundings *around)
{
	const uint32_t tid = word_at(around, 0) & ~HAS_WAITERS, stored = word_at(around, 2);
	const uint32_t flags = glibc_kind(around) & ~(uint32_t)(GLIBC_TYPE_MASK | GLIBC_SHARED);

	if (!(around->wait->value & HAS_WAITERS) || !futex_is_shared(around->wait) ||
	    flags != GLIBC_ROBUST || !is_count(word_at(around, 1)))
		return 0;
	return stored == tid || stored == GLIBC_INCONSISTENT ? tid : 0;
}

/* In glibc's thread descriptor, the head of the robust list follows the id. The head holds the
 * distance from a mutex's link back to its word. In older versions a pid lies between them. */
static uint32_t glibc_joined_thread(const struct surroundings *around)
{
	if (!futex_is_shared(around->wait) || word_at(around, 0) != around->wait->value)
		return 0;
	if (around->is_wide
		    ? pointer_at(around, 6) == (uint64_t)-32
		    : word_at(around, 2) == (uint32_t)-20 || word_at(around, 3) == (uint32_t)-20)
		return around->wait->value;
	return 0;
}

/* Since 2.25, glibc's rwlock is: readers, writers, the phase's futex, the writers' futex and two
 * unused words. The writer comes next with 64 bits, and otherwise after a word of flags. */
static uint32_t glibc_writer(const struct surroundings *around, int start)
{
	const uint32_t readers = word_at(around, start);
	const uint32_t sharing = word_at(around, start + (around->is_wide ? 7 : 6));

	/* The low bits of `readers` say that it is the writers' phase, and that one has the lock.
	 */
	if (around->wait->value != GLIBC_WRITTEN_AND_AWAITED || (readers & 3) != 3 ||
	    readers >> 3 >= COUNT_LIMIT || word_at(around, start + 1) >= COUNT_LIMIT)
		return 0;
	if ((word_at(around, start + 2) | 2) != GLIBC_WRITTEN_AND_AWAITED ||
	    (word_at(around, start + 3) | 2) != GLIBC_WRITTEN_AND_AWAITED ||
	    !are_zero(around, start + 4, start + 6))
		return 0;
	if ((around->is_wide ? sharing : sharing >> 8) != futex_is_shared(around->wait))
		return 0;
	return word_at(around, start + (around->is_wide ? 6 : 7));
}

/*
 * musl's mutex is: type, lock, waiters, the two links of its owner's list, and count. With 64 bits
 * two unused words and the count come before the links.
 */
static bool is_musl_mutex(const struct surroundings *around)
{
	const uint32_t flags = word_at(around, -1) & ~(uint32_t)(MUSL_TYPE_MASK | MUSL_ROBUST);

	return around->wait->value & HAS_WAITERS && command_of(around->wait->operation) == WAIT &&
	       flags == (futex_is_shared(around->wait) ? MUSL_SHARED : 0) &&
	       is_count(word_at(around, 1)) && (!around->is_wide || are_zero(around, 2, 4));
}

static bool is_musl_default_mutex(const struct surroundings *around)
{
	return is_musl_mutex(around) && !(word_at(around, -1) & ~(uint32_t)MUSL_SHARED) &&
	       around->wait->value == (HAS_WAITERS | MUSL_BUSY) &&
	       are_zero(around, 2, around->is_wide ? 9 : 5);
}

/* A robust one would go to the next thread instead. */
static bool is_musl_abandoned_mutex(const struct surroundings *around)
{
	const uint32_t type = word_at(around, -1);

	return is_musl_mutex(around) && type & MUSL_TYPE_MASK && !(type & MUSL_ROBUST) &&
	       word_at(around, 0) == (HAS_WAITERS | OWNER_DIED) &&
	       around->wait->value == word_at(around, 0);
}

static uint32_t musl_mutex_owner(const struct surroundings *around)
{
	const int back_index = around->is_wide ? 5 : 2, next_index = around->is_wide ? 7 : 3;
	const uint64_t back = pointer_at(around, back_index), next = pointer_at(around, next_index);

	if (!is_musl_mutex(around) || !(word_at(around, -1) & ~(uint32_t)MUSL_SHARED) ||
	    word_at(around, 4) >= COUNT_LIMIT)
		return 0;
	if (back < COUNT_LIMIT || next < COUNT_LIMIT || (back | next) % around->view->word_size)
		return 0;
	/* The links of a shared mutex may lead into another process. */
	if (!futex_is_shared(around->wait) &&
	    !points_to(around, back, around->wait->address + 4 * (board_word)next_index))
		return 0;
	return word_at(around, 0) & TID_MASK;
}

/* musl's joiner waits on the state of a descriptor, two words after the id. The descriptor starts
 * with a pointer to itself, and after the state it describes the mapping that it lies in. */
static uint32_t musl_joined_thread(const struct surroundings *around)
{
	const uint64_t state = around->wait->address, size = around->view->word_size;
	const uint64_t map = pointer_at(around, around->is_wide ? 4 : 3);
	const uint64_t map_size = pointer_at(around, around->is_wide ? 6 : 4);

	if (around->wait->value != CONTENDED || word_at(around, 0) != CONTENDED ||
	    futex_is_shared(around->wait) || !map || (map | map_size) % 4096 ||
	    state - map >= map_size)
		return 0;
	/* How many pointers precede the id depends on the version and the processor. */
	for (uint64_t pointers = 4; pointers <= 7; pointers++) {
		const uint64_t start = state - 8 - pointers * size;

		if (points_to(around, start, start))
			return word_at(around, -2);
	}
	return 0;
}

enum futex_type futex_read_owner(const struct futex_wait *wait, struct process_view *view,
				 uint32_t *owner)
{
	struct surroundings around = { .wait = wait,
				       .view = view,
				       .is_wide = view->word_size == 8 };

	*owner = 0;
	if (!futex_may_have_owner(wait) || wait->address % 4 || !read_surroundings(&around))
		return FUTEX_UNKNOWN;
	if (inherits_priority(wait)) {
		const uint32_t tid = word_at(&around, 0) & TID_MASK;

		*owner = is_tid(tid) ? tid : 0;
		return FUTEX_PRIORITY_MUTEX;
	}
	if (is_tid(*owner = glibc_joined_thread(&around)) ||
	    is_tid(*owner = musl_joined_thread(&around)))
		return FUTEX_JOIN;
	if (is_tid(*owner = glibc_mutex_owner(&around)) ||
	    is_tid(*owner = glibc_robust_owner(&around)) ||
	    is_tid(*owner = musl_mutex_owner(&around)))
		return FUTEX_MUTEX;
	if (is_tid(*owner = glibc_writer(&around, -2)))
		return FUTEX_RWLOCK_FOR_READING;
	if (is_tid(*owner = glibc_writer(&around, -3)))
		return FUTEX_RWLOCK_FOR_WRITING;
	*owner = 0;
	if (is_musl_abandoned_mutex(&around))
		return FUTEX_ABANDONED_MUTEX;
	return is_musl_default_mutex(&around) ? FUTEX_OWNERLESS_MUTEX : FUTEX_UNKNOWN;
}
