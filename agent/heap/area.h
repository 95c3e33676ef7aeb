/* The tables' memory: mappings apart from the program's heap, under one cap. Under the lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a large static buffer that may never be used. It then keeps no small variables apart, and so
 * costs no page. */
#define SELDOM_TOUCHED __attribute__((section(".bss.seldom")))

/* Starts as zeros, and must be static, since it stays on a list. */
struct area {
	void *at;
	size_t size;
	struct area *next;
	bool listed;
};

void area_set_cap(size_t bytes);

/* Makes it hold at least `size` bytes, which may move it. New bytes are zeros. False, with no
 * change, if the cap or the kernel refuses. */
bool area_reserve(struct area *area, size_t size);
void area_release(struct area *area);

/* Releases `to`, and gives it the memory of `from`. */
void area_move(struct area *to, struct area *from);

/* The first of the list of all areas. */
const struct area *area_list(void);
