#include "shared/stack_gauge.h"

#include <elf.h>

#define LEAST_PAGE 4096u
#define LEAST_STACK 2048u
#define LARGEST_STACK (1u << 31)
/* In a descriptor, the thread's id comes at most this far before the bounds. */
#define ID_DISTANCE 2048u
/* glibc's has a table of keys of this size, and then a pointer to that table. */
#define KEY_WORDS ((size_t)64)
/* The descriptor is usually this near the end of the mapping. */
#define LAST_BYTES 8192u
#define MOST_BYTES_SEARCHED (512u << 10)
/* How far the first stack is taken to reach if it has no limit. */
#define UNLIMITED_REACH (128u << 20)
/* The kernel maps this much of the first stack at once, below the arguments. */
#define FIRST_MAPPING (160u << 10)

/* The last words that were read. The first is the oldest. */
struct window {
	board_word words[4];
	board_word address;  /* Of the last. */
	board_word end;      /* No word from here on is near enough to the thread's id. */
	board_word keys_end; /* Likewise, to glibc's table of keys. */
	bool has_id;
};

/* glibc has the block's address and size, the guard's size, and that size as it was asked for. */
static bool match_glibc(const struct window *window, const struct stack_search *search,
			struct stack_gauge *found)
{
	const board_word block = window->words[0], size = window->words[1],
			 guard = window->words[2];

	*found = (struct stack_gauge){ .kind = guard ? STACK_KIND_CACHED : STACK_KIND_GIVEN,
				       .bottom = block + guard,
				       .top = block + size,
				       .size = size - guard };
	return window->address < window->keys_end && guard % LEAST_PAGE == 0 && guard < size &&
	       window->words[3] <= guard && found->top > window->address &&
	       found->top <= search->end;
}

/* musl has its own mapping's address and size, if it made one, and then the stack's top and size.
 */
static bool match_musl(const struct window *window, struct stack_gauge *found)
{
	const board_word map = window->words[0], map_size = window->words[1];
	const board_word top = window->words[2], size = window->words[3];

	*found = (struct stack_gauge){ .kind = map ? STACK_KIND_FRESH : STACK_KIND_GIVEN,
				       .bottom = top - size,
				       .top = top,
				       .size = size };
	if (!window->has_id || top >= window->address || map_size < size)
		return false;
	/* From a stack that it is given, it takes only a little for the descriptor. */
	return map ? (map | map_size | found->bottom) % LEAST_PAGE == 0 && found->bottom >= map &&
			       window->address - map < map_size
		   : window->address - top < map_size - size && map_size - size < LEAST_PAGE;
}

static bool is_match(const struct window *window, const struct stack_search *search,
		     struct stack_gauge *found)
{
	return (match_glibc(window, search, found) || match_musl(window, found)) &&
	       found->size >= LEAST_STACK && found->size < LARGEST_STACK && found->bottom &&
	       found->bottom <= search->sp && search->sp < found->top;
}

static bool search_range(const struct stack_search *search, board_word at, board_word end,
			 struct stack_gauge *found)
{
	/* The kernel clears the id when the thread ends, but glibc keeps the stack as it is. */
	const bool is_trusted = search->starts_at_descriptor && search->from - at < 8;
	struct window window = { .end = is_trusted ? at + ID_DISTANCE : 0 };
	uint32_t halves[128];

	while (at < end) {
		const size_t size = sizeof(halves) - (size_t)(at % sizeof(halves));

		if (!search->read(search->arg, at, halves, size))
			return false;
		for (size_t i = 0; i < size / 4; i += search->word_size / 4) {
			const uint32_t high = search->word_size == 8 ? halves[i + 1] : 0;

			window.address = at + 4 * i;
			if (halves[i] == search->tid || high == search->tid) {
				window.end = window.address + ID_DISTANCE;
				window.has_id = true;
			}
			if (window.address >= window.end)
				continue;
			for (size_t j = 0; j < 3; j++)
				window.words[j] = window.words[j + 1];
			window.words[3] = (board_word)((uint64_t)high << 32 | halves[i]);
			if (window.words[3] == window.address - KEY_WORDS * search->word_size)
				window.keys_end = window.end;
			if (is_match(&window, search, found))
				return true;
		}
		at += size;
	}
	return false;
}

bool stack_gauge_search(struct stack_gauge *gauge, const struct stack_search *search)
{
	const board_word from = search->from & ~(board_word)7, end = search->end;
	struct stack_gauge found;

	if (from >= end)
		return false;
	if (!(end - from > LAST_BYTES && search_range(search, end - LAST_BYTES, end, &found)) &&
	    !search_range(search, from,
			  end - from < MOST_BYTES_SEARCHED ? end : from + MOST_BYTES_SEARCHED,
			  &found))
		return false;
	*gauge = found;
	gauge->lowest_sp = search->sp;
	return true;
}

void stack_gauge_set_first(struct stack_gauge *gauge, board_word start, board_word end,
			   board_word limit)
{
	gauge->kind = STACK_KIND_FIRST;
	gauge->bottom = start;
	gauge->top = end;
	gauge->size = limit;
}

bool stack_gauge_see(struct stack_gauge *gauge, board_word sp)
{
	if (sp >= gauge->top || gauge->top - sp > (gauge->size ?: UNLIMITED_REACH))
		return false;
	if (!gauge->lowest_sp || sp < gauge->lowest_sp)
		gauge->lowest_sp = sp;
	return true;
}

/* Whether pages that lie well below every sp that was seen may be in memory for another reason. */
static bool may_be_inflated(const struct stack_gauge *gauge, unsigned machine, size_t page_size)
{
	const board_word page = gauge->lowest_page, touched = gauge->top - page;
	const bool is_all = page <= gauge->bottom; /* As after mlockall. */
	/* When a thread ends, glibc leaves PTHREAD_STACK_MIN bytes below its last frame. */
	const size_t kept = (machine == EM_AARCH64 ? 128u << 10 : 16u << 10) + LAST_BYTES;
	/* A huge page takes the place of one page of a page table. */
	const size_t huge_page = page_size / 8 * page_size;

	if (gauge->lowest_sp && gauge->lowest_sp <= page + page_size + LEAST_PAGE)
		return false;
	if (gauge->kind == STACK_KIND_FIRST)
		return is_all && touched <= FIRST_MAPPING;
	return is_all || gauge->kind == STACK_KIND_GIVEN || !(page & (huge_page - 1)) ||
	       (gauge->kind == STACK_KIND_CACHED && touched <= kept + page_size);
}

struct stack_record stack_gauge_record(const struct stack_gauge *gauge, unsigned machine,
				       size_t page_size, bool is_fresh)
{
	struct stack_record record = { .flags = gauge->kind == STACK_KIND_FIRST ? STACK_GROWS : 0,
				       .top = gauge->top,
				       .size = gauge->size };
	board_word lowest = gauge->lowest_sp & ~(board_word)(page_size - 1);

	if (gauge->lowest_page && (!lowest || gauge->lowest_page < lowest))
		lowest = gauge->lowest_page;
	if (!lowest)
		return record;
	record.flags |= STACK_HAS_TOUCHED | (is_fresh ? 0 : STACK_TOUCHED_AT_LEAST);
	if (gauge->lowest_page && may_be_inflated(gauge, machine, page_size))
		record.flags |= STACK_TOUCHED_AT_MOST;
	record.touched = gauge->top - lowest;
	if (gauge->kind != STACK_KIND_FIRST && record.touched > record.size)
		record.touched = record.size;
	return record;
}
