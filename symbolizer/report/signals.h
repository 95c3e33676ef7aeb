/* Linux's signals and their codes in words. The numbers are those of every processor that we
 * support, whatever the host's own are. */
#pragma once

#include <stdint.h>

enum {
	SIGNAL_ABORT = 6,
	SIGNAL_BUS = 7,
	SIGNAL_SEGV = 11,
};

/* Both are null for a number that is not known. */
struct signal_words {
	const char *name, *meaning;
};

struct signal_words signal_words(uint64_t signal);
struct signal_words signal_code_words(uint64_t signal, int32_t code);
