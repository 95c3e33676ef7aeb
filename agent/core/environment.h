/* Settings from the environment, and gperftools' rules for naming files. For use at load time.
 * A bad value costs one line of log and yields the default. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Null if it is unset, or if the program runs with raised privileges. */
const char *environment_get(const char *name);

/* gperftools' rule for a variable that is a switch. */
static inline bool environment_is_true(const char *value)
{
	return value &&
	       (!*value || *value == '1' || (*value | 0x20) == 't' || (*value | 0x20) == 'y');
}

/* A whole number from `least` to `most`, in decimal or 0x hex, with an optional K, M or G. */
uint64_t environment_size(const char *name, uint32_t least, uint64_t most, uint64_t fallback);

static inline uint32_t environment_number(const char *name, uint32_t least, uint32_t most,
					  uint32_t fallback)
{
	return (uint32_t)environment_size(name, least, most, fallback);
}

/* The `most` of a size that has no limit. */
#define ENVIRONMENT_ANY_SIZE INT64_MAX

/* Seconds, with an optional fraction, as microseconds. 0 if it is unset. */
uint64_t environment_duration(const char *name);

/* Stores the file name that `variable` asks for, with its MPI or Slurm rank, and says whether the
 * pid must follow it. Makes sure that programs started from this one add theirs. False if the
 * variable is unset or empty. */
bool environment_output(const char *variable, char *name, size_t size, bool *add_pid);
