/* The agent's lines on the program's standard error.
 *
 * The service thread has no standard error, so a line waits here for the next of the program's
 * own threads that enters the agent. Everything here but log_review is signal-safe. */
#pragma once

#include <stdbool.h>

/* Notes which file standard error is. If the program later opens another file as descriptor 2,
 * nothing is written to that one. */
void log_init(void);

/* Drops what the parent had not printed yet. */
void log_after_fork(void);

/* Queues a line in text_format's syntax. It is dropped if the queue is full. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define LOG_PREFIX "crossprof: "

/* The same, after LOG_PREFIX. */
void log_problem(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* While this is on, a new line is not printed before the next review. */
void log_require_review(bool required);

/* A review finds out whether the printing thread is under a seccomp filter. If so, the service
 * thread checks standard error for it, so that the printer needs no call but `write`. `printer` is
 * a thread id, or 0 for any thread. For the service thread. */
void log_review(int printer);

/* Whether a line is queued, and whether one may be printed. */
bool log_pending(void);
bool log_ready(void);

/* Prints what is ready. For the program's threads, with every signal blocked. */
void log_flush(void);
