/* Takes every thread's stack from live processes, which run on. The launcher includes this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Says what it has written. False, after a message, if any process is missing from the file. */
bool backtrace_take(const uint32_t *pids, size_t count, const char *output);
