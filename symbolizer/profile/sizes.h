/* Sizes and times in words, for reports and messages alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct amount {
	char text[48];
};

/* In the unit that suits it, such as "1.5 kB". With `exact`, in bytes. */
struct amount size_text(int64_t bytes, bool exact);

/* In the unit that suits it, such as "35 us", "99.8 ms" or "2.94 s". */
struct amount time_text(int64_t microseconds);

/* In seconds, such as "2.94 s", with more decimals below a hundredth, as in "0.004 s". */
struct amount seconds_text(double seconds);
