/* Our signals, and the programs that we start. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* From now on, SIGINT, SIGTERM and SIGHUP are only counted. A write to a closed pipe only fails. */
void interrupts_catch(void);
unsigned interrupts_count(void);

/* Seconds on the monotonic clock. */
double seconds_now(void);

/*
 * `words` ends with a null, and `streams` become the three standard streams. With `is_shielded`, a
 * Control-C does not reach it, though it can still ask for a password on the terminal. Returns its
 * pid, or -1 with errno set.
 */
pid_t process_start(const char *const *words, const int streams[3], bool is_shielded);

/* Gives it `seconds` to end by itself. SIGTERM comes before SIGKILL, so that ssh can restore the
 * terminal and remove its control socket. */
void process_end(pid_t pid, double seconds);

/* Returns its exit status, or 128 and the signal that ended it. */
int process_wait(pid_t pid);
