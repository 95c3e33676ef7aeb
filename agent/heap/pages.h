/* Tells the leak check which pages the program has touched. Reading any other would cost time, and
 * in a shared mapping or a file, memory. For the service thread. */
#pragma once

#include "core/maps.h"

enum page_state {
	PAGE_UNKNOWN,
	PAGE_UNTOUCHED,
	PAGE_PRESENT,
	PAGE_WRITTEN, /* It is present, and known not to be a file's own page. */
};

void pages_open(void);

/* Also restores the protection that pages_unlock has changed. */
void pages_close(void);

/* Whether PAGE_WRITTEN is ever given. If so, PAGE_PRESENT is a file's or a shared page. */
bool pages_know_written(void);

/* In a shared mapping, a page that another process has written may count as untouched. */
enum page_state pages_state(uintptr_t address);

/* Makes a private mapping readable until the close. False if it cannot. */
bool pages_unlock(const struct maps_entry *mapping);
