/* Sizes in words, for reports and messages alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct amount {
	char text[48];
};

/* In the unit that suits it, such as "1.5 kB". With `exact`, in bytes. */
struct amount size_text(int64_t bytes, bool exact);
