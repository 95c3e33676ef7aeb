/* The process's threads, as /proc/self/task shows them. For the service thread.
 *
 * The directory stays open, since daemons leave /proc behind by chroot. */
#pragma once

#include "core/sys.h"

#define TASKS_AGENT_NAME "crossprof"
#define TASKS_STATUS_SIZE 4096
#define TASKS_STAT_SIZE 768

/* Fields of a thread's `stat`. */
enum tasks_field {
	STAT_STATE = 3,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_START_STACK = 28,
	STAT_POLICY = 41,
	STAT_EXIT_CODE = 52,
};

/* What a thread's `status` says. */
struct task {
	bool has_ended;
	bool is_agent;    /* It is this profiler's service thread, or the other one's. */
	bool is_kernels;  /* The kernel has made it, and it runs no code of the program. */
	uint32_t filters; /* How many seccomp filters bind it. At most 1 before Linux 5.9. */
	uint64_t blocked, pending;
	uintptr_t signal_room; /* How many more timers and queued signals its user may have. */
};

void tasks_open(void);
void tasks_close(void);

/* The open directory, or the negative errno of the attempt. */
int tasks_directory(void);

/* `visit` must not list them again. False if they cannot be listed. */
bool tasks_list(void (*visit)(int tid, void *arg), void *arg);

/* Whether they are the same as when tasks_list gave `count` of them, and `last_tid` last. It is
 * quick however many there are. */
bool tasks_are_still(unsigned count, int last_tid);

/* Both return false, with an empty result, if the file cannot be read. */
bool tasks_read(int tid, const char *file, char *text, size_t size);
bool tasks_describe(int tid, struct task *task);

/* The first thread's `stat`. It needs no new descriptor, which a sandbox may forbid. */
bool tasks_read_first_stat(char stat[TASKS_STAT_SIZE]);

/* Both give the value of a key such as "Uid", which is empty or 0 if it is absent. The search
 * starts at `*status` and moves that on, so keys must be asked for in the file's order. */
const char *tasks_status_value(const char **status, const char *key);
uint64_t tasks_status_number(const char **status, const char *key, unsigned base);

const char *tasks_stat_value(const char *stat, enum tasks_field field);
uintptr_t tasks_stat_number(const char *stat, enum tasks_field field);
