/* The system calls that core/sys.h lacks, and that differ between processors. Like those, they
 * return a negative errno on failure. */
#pragma once

#include "core/sys.h"

/* Like fork. With `exit_signal` 0, the parent gets no SIGCHLD and a plain wait ignores the child.
 */
static inline int sys_fork(int exit_signal)
{
	return (int)sys(clone, exit_signal);
}

/* Maps the start of a file. Stores the address only on success. */
long sys_map(void **memory, size_t size, int protection, int flags, int fd);

/* Waits for an event on one of `count` struct pollfd, for at most `microseconds`. */
long sys_poll_for(void *requests, size_t count, uint32_t microseconds);

/* `link` ends with a NUL, and is empty on failure. */
long sys_read_link(const char *path, char *link, size_t size);

/* A number that changes when the file does, or 0. */
uint64_t sys_file_stamp(int fd);

struct sys_file_system {
	uint32_t type;       /* As in linux/magic.h, or 0. */
	uint64_t free_bytes; /* UINT64_MAX if it has no size, or that is not known. */
};

struct sys_file_system sys_file_system(const char *path);

/* With standard error closed, a message could otherwise land in a file that we open. The stand-ins
 * close at an exec. */
void sys_fill_standard_descriptors(void);

/* For a process that needs little time, but needs it soon. Without the privilege it does nothing.
 */
void sys_raise_priority(void);

/* The real ids. */
uint32_t sys_uid(void);
uint32_t sys_gid(void);

/* Closes each descriptor for which `is_needed` is false. False if /proc cannot be read. */
bool sys_close_others(bool (*is_needed)(int fd, const void *arg), const void *arg);

/* Each takes one of the blocked `signals` into a siginfo_t, and returns its number. The first does
 * not wait. */
long sys_take_signals(uint64_t signals, void *info);
long sys_wait_for_signal(uint64_t signals, void *info);

/* The same with a time limit. */
long sys_wait_for_signal_for(uint64_t signals, uint32_t microseconds);

/* Whether a signal is ignored, and a way to give it its default action. */
bool sys_is_ignored(int signal);
void sys_reset_signal(int signal);
