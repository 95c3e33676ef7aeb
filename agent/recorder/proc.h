/* Reads /proc and /sys. Paths are made as by text_format. */
#pragma once

#include "core/sys.h"

#define TASK_NAME_SIZE 16

/* Opens a file for reading. Returns a descriptor or a negative errno. */
int proc_open(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Opens a thread's directory, likewise. */
int proc_open_task(uint32_t pid, uint32_t tid);

/* Reads the start of a small file, and ends it with a NUL. Returns its length or a negative errno.
 */
long proc_read(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Visits each line of `fd`, without its line feed, and closes it. A line of over 8 KiB is skipped.
 * Returns false if `fd` is negative or cannot be read. */
bool proc_visit_lines(int fd, void (*visit)(char *line, void *arg), void *arg);

/* Visits each entry of the directory `fd` whose name is a number, and closes it. False as above. */
bool proc_visit_numbers(int fd, void (*visit)(int number, void *arg), void *arg);

#define PROC_TICK_US 10000 /* The unit of its times, whatever the kernel's own tick is. */

/* Some fields of /proc/PID/task/TID/stat. */
struct task_stat {
	char name[TASK_NAME_SIZE];
	char state;
	uint32_t parent, threads;
	bool is_kernel_thread, is_exiting, is_dumping;
	uint64_t user_ticks, system_ticks, start_ticks;
	uint64_t children_user_ticks, children_system_ticks; /* Of those that were waited for. */
	uint64_t faults;
	uint32_t core, real_time_priority;
};

/* With `tid` 0, the times and faults are those of the whole process. */
bool proc_read_stat(uint32_t pid, uint32_t tid, struct task_stat *stat);

/* The number after a key such as "Tgid" in /proc/TID/status, or `fallback`. */
uint64_t proc_status_number(uint32_t tid, const char *key, uint64_t fallback);

/* The id that a thread has in its own pid namespace. Before Linux 4.1, that is taken to be ours. */
uint32_t proc_inner_id(uint32_t tid);

/* Whether we are in a pid namespace other than the first. */
bool proc_is_in_container(void);

/* A hash of the boot's id. */
uint32_t proc_boot_identity(void);

/* A line of /proc/PID/maps. */
struct proc_mapping {
	uint64_t start, end, offset, device, inode;
	bool is_executable, is_writable;
	const char *path; /* It points into the line. */
};

void proc_parse_mapping(const char *line, struct proc_mapping *mapping);

/* A device number as stat gives it. */
static inline uint64_t proc_device(uint32_t major, uint32_t minor)
{
	return (minor & 0xff) | major << 8 | (uint64_t)(minor & ~0xffu) << 12;
}

/* Visits the processors that are online, and returns how many there are. `visit` may be null. */
uint32_t proc_visit_cores(void (*visit)(int core, void *arg), void *arg);
