/* Works out the bounds of a thread's stack and how much of it was used, from what its caller has
 * seen of the thread. Freestanding. */
#pragma once

#include "shared/stack_record.h"

enum stack_kind {
	STACK_KIND_UNKNOWN,
	STACK_KIND_FIRST,
	STACK_KIND_FRESH,  /* libc has mapped it for this thread alone. */
	STACK_KIND_CACHED, /* libc may have taken it over from a thread that has ended. */
	STACK_KIND_GIVEN,  /* The program may have provided it, and used the memory before. */
};

/* One thread's stack. It starts as zeros. */
struct stack_gauge {
	enum stack_kind kind;
	board_word bottom, top; /* The first stack's bottom is as far as it has grown. */
	board_word size;        /* As in the record. */
	/* The lowest sp that was seen, and the lowest page that was in memory. 0 for none. */
	board_word lowest_sp, lowest_page;
};

/* Where to look for the bounds of a thread's stack. */
struct stack_search {
	unsigned word_size;
	uint32_t tid; /* As the thread itself knows it, in its own pid namespace. */
	board_word sp;
	board_word from, end; /* libc's descriptor of the thread lies between these, if anywhere. */
	bool starts_at_descriptor;
	/* No read crosses a multiple of 512 bytes. */
	bool (*read)(const void *arg, board_word address, void *out, size_t size);
	const void *arg;
};

/*
 * Takes the bounds from the thread's descriptor, which glibc and musl keep above its stack. The
 * mapping would not do, since it can be a part of the heap, or hold several stacks. Returns false,
 * and changes nothing, unless the descriptor is this thread's and its stack holds sp.
 */
bool stack_gauge_search(struct stack_gauge *gauge, const struct stack_search *search);

/* For the first stack, from its mapping and its limit. It may be repeated. */
void stack_gauge_set_first(struct stack_gauge *gauge, board_word start, board_word end,
			   board_word limit);

/* Returns false, and changes nothing, if `sp` is not on the stack. */
bool stack_gauge_see(struct stack_gauge *gauge, board_word sp);

/* `is_fresh` says that `lowest_page` is up to date, and that the journal ends here. */
struct stack_record stack_gauge_record(const struct stack_gauge *gauge, unsigned machine,
				       size_t page_size, bool is_fresh);
