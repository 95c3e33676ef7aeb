/* The kernel's settings that hand crashes to a program, and the way back to their old values. */
#pragma once

#include "recorder/crash_state.h"

struct core_settings {
	char before[CRASH_SETTINGS][CORE_PATTERN_SIZE], after[CRASH_SETTINGS][CORE_PATTERN_SIZE];
};

/* Reads the present values. False, after a message, if they cannot be read or may not be changed.
 */
bool core_settings_read(struct core_settings *settings);

/* False, after a message, if a value was refused. Nothing is then changed. */
bool core_settings_apply(struct core_settings *settings, const char *pattern);
void core_settings_restore(const struct core_settings *settings);

/* Notes the values from before the first --catch-crashes, and prints the changes and their undoing.
 */
void core_settings_report(const struct core_settings *settings, struct crash_memory *memory);
