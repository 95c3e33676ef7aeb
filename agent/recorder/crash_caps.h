/* Decides whether a crash gets a file, and which older files make room for it. */
#pragma once

#include "recorder/crash_folder.h"
#include "recorder/crash_state.h"

#define CRASH_DEFAULT_FILES 100
#define CRASH_DEFAULT_BYTES (2u << 20)
#define CRASH_MOST_FILES 1000
#define CRASH_LEAST_BYTES (16u << 10)
#define CRASH_MOST_BYTES (1u << 30)

/* Both are for the whole directory. */
struct crash_caps {
	uint32_t files, bytes;
};

/* The most bytes for one file. */
static inline uint32_t crash_caps_file_size(struct crash_caps caps)
{
	return caps.bytes / 8 > CRASH_LEAST_BYTES ? caps.bytes / 8 : CRASH_LEAST_BYTES;
}

/*
 * Returns whether to keep `file`, and dooms the files that it replaces. Replacing is limited in
 * rate, for which it needs `memory`. If that is null, nothing is replaced.
 */
bool crash_caps_admit(struct crash_caps caps, struct crash_folder *folder,
		      const struct crash_file *file, struct crash_memory *memory, uint64_t now_us);
