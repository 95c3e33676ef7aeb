/*
 * What the crash handler remembers from one crash to the next. Like core_pattern, it lasts until
 * the next boot. It is kept in a file system in memory, so that counting crashes wears no flash.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CORE_PATTERN_SIZE 128 /* With its NUL. */

enum crash_setting {
	SETTING_PIPE_LIMIT,
	SETTING_PATTERN,
	SETTING_SUID_DUMPABLE,
	CRASH_SETTINGS,
};

/* It is the same for both word sizes, and starts as zeros. */
struct crash_memory {
	uint64_t skipped; /* The crashes that have left no file, since the last one that did. */
	/* For the limits on replacing files, by the steady clock. */
	uint64_t own_next_us, own_pause_us, others_spent_until_us;
	/* The values that --catch-crashes has replaced, and one bit for each that is known. */
	uint64_t known;
	char replaced[CRASH_SETTINGS][CORE_PATTERN_SIZE];
};

struct crash_state {
	const char *folder; /* Only root can write to it. Null if there is no place for it. */
	int fd;
	struct crash_memory memory;
};

/* Waits until no other process has it open. It stays ours until this program ends. */
void crash_state_open(struct crash_state *state);
void crash_state_save(const struct crash_state *state);

bool crash_state_is_in_memory(const char *path);
