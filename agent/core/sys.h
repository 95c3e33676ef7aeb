/* System calls, made directly.
 *
 * libc's wrappers would write errno, act on thread cancellation and tie the agent to one glibc
 * version, and the service thread has no libc state at all. Everything here is signal-safe and
 * returns the kernel's own result: a negative errno on failure. */
#pragma once

#include <asm/unistd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/machine.h"

#define SYS_ARGS(number, a, b, c, d, e, f, ...)                                                    \
	machine_syscall((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)
/* Most calls have few arguments. Passing only those saves over a kilobyte of code. */
long sys_call_0(long number);
long sys_call_1(long a, long number);
long sys_call_3(long a, long b, long c, long number);
#define SYS_0(number, ...) sys_call_0(number)
#define SYS_1(number, a, ...) sys_call_1((long)(a), number)
#define SYS_3(number, a, b, c, ...) sys_call_3((long)(a), (long)(b), (long)(c), number)
#define SYS_EIGHTH(number, a, b, c, d, e, f, eighth, ...) eighth
#define SYS_FORM(...)                                                                              \
	SYS_EIGHTH(__VA_ARGS__, SYS_ARGS, SYS_ARGS, SYS_ARGS, SYS_3, SYS_3, SYS_1, SYS_0)
#define SYS_EXPANDED(...) SYS_FORM(__VA_ARGS__)(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
/* sys(close, fd) makes the system call of that name. Its other arguments are 0. */
#define sys(name, ...) SYS_EXPANDED(__NR_##name, ##__VA_ARGS__)

#define SYS_PAGE 4096u /* The smallest page of any board. */
#define SYS_PATH_MAX 4096
#define SYS_CWD (-100)
#define SYS_SIGSET_SIZE 8
#define SYS_SIGNAL_BIT(signal) ((uint64_t)1 << ((signal)-1))

#define MS(count) ((uint64_t)(count)*1000)
#define SECONDS(count) MS((uint64_t)(count)*1000)

struct sys_file {
	uint64_t device, inode, size, blocks;
	uint32_t mode, links, uid, gid;
};

/* What getdents64 gives for each name. */
struct sys_entry {
	uint64_t inode, next;
	uint16_t size;
	uint8_t type;
	char name[];
};

/* Once, at load time. From then on, clocks are read with no system call where the kernel allows. */
void sys_init(void);

int sys_open(int directory, const char *path, int flags);
long sys_stat(int directory, const char *path, struct sys_file *file);
long sys_fstat(int fd, struct sys_file *file);
long sys_pread(int fd, void *buffer, size_t size, uint64_t offset);
long sys_write_all(int fd, const void *data, size_t size);

/* Reads the start of a small file into `text`, and ends it with a NUL. */
bool sys_read_text(int directory, const char *path, char *text, size_t size);

/* Call `visit` with each entry of an open directory, or with each whose name is a number. */
bool sys_list_names(int directory, void (*visit)(const char *name, void *arg), void *arg);
bool sys_list_numbers(int directory, void (*visit)(int number, void *arg), void *arg);

/* mmap, for anonymous memory. 0 on failure. */
uintptr_t sys_map_anonymous(uintptr_t address, size_t size, int protection, int flags);

/* Zeroed pages, which cost no memory until they are touched. Null on failure. */
void *sys_allocate(size_t size);
void sys_release(void *memory, size_t size);

/* Not prlimit64, which can also set limits, and which some sandboxes forbid. */
#ifdef __NR_ugetrlimit
#define sys_limit(resource, limits) sys(ugetrlimit, resource, limits)
#else
#define sys_limit(resource, limits) sys(getrlimit, resource, limits)
#endif

/* A clock in microseconds, or 0 if there is no such clock. */
uint64_t sys_clock(int clock);
uint64_t sys_now(void);
uint64_t sys_unix_time(void);

/* The tick clocks advance by whole ticks, each charged to what the tick has interrupted. */
enum cpu_clock {
	CPU_CLOCK_EXACT = 2,
	CPU_CLOCK_TICKS = 0,
	CPU_CLOCK_USER_TICKS = 1,
};

/* 0 stands for the calling thread. */
static inline int sys_thread_clock(int tid, enum cpu_clock kind)
{
	return (int)(~(unsigned)tid << 3 | 4 | kind);
}

static inline int sys_process_clock(enum cpu_clock kind)
{
	return (int)(~0u << 3 | kind);
}

long sys_set_timer(int timer, uint32_t first, uint32_t interval);

/* Polls one struct pollfd, and takes a pending signal into a siginfo_t or null. Neither waits. */
long sys_poll(void *request);
long sys_take_signal(int signal, void *info);

/* Sleeps while `*word` is `seen`, for at most `microseconds`. It may return early. */
void sys_wait(const atomic_int *word, int seen, uint32_t microseconds);
void sys_wake(atomic_int *word);

static inline void sys_sleep(uint32_t microseconds)
{
	atomic_int unchanging = 0;

	sys_wait(&unchanging, 0, microseconds);
}

/* FUTEX_LOCK_PI, for less than a second. */
long sys_lock_with_priority(atomic_int *word, uint32_t microseconds);

/* For the futex operations that have no timeout. */
long sys_futex(uintptr_t word, int operation, int count, uint32_t expected);

/* Blocks every signal, libc's own included, and returns the mask to restore. */
uint64_t sys_block_signals(void);

void sys_restore_signals(uint64_t mask);

/*
 * Whether a signal that was held back arrived in either agent's sys_restore_signals, and not in the
 * program's own call. That function passes the negated address of its machine_syscall as a fifth
 * argument, which the kernel ignores. A constant would not do, since it can stay in the register
 * until the program's next call.
 */
static inline bool sys_is_own_restore(uintptr_t pc, uintptr_t fifth_argument)
{
	const uintptr_t machine_syscall_bytes = 32;

	return pc + fifth_argument < machine_syscall_bytes;
}

/* Neither faults, whatever the address. Both read from it, so it must not be a device's. */
bool sys_readable(uintptr_t address);
bool sys_word_equals(uintptr_t address, uint32_t value);
