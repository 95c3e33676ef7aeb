/* The processes that the user has named. */
#pragma once

#include "recorder/settings.h"

/*
 * Replaces each thread's id by its process's, and drops repeats. False, after a message, if /proc
 * is of no use, or one of them is not running or may not be looked at.
 */
bool targets_check(struct recorder_settings *settings);

/* Tells the user of children that are already running, and so will not be sampled. */
void targets_mention_children(const struct recorder_settings *settings);

bool targets_are_alive(const struct recorder_settings *settings);

/* False for a zombie whose threads have all ended. */
bool target_is_alive(uint32_t pid);

bool targets_include(const struct recorder_settings *settings, uint32_t pid);
