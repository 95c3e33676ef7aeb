#include "runtime/system.h"

#include <asm/errno.h>
#include <asm/fcntl.h>
#include <asm/stat.h>
#include <asm/statfs.h>

#define OF_PROCESS 0
#define HIGHEST_PRIORITY (-20)
#define LAST_ERRNO 4095
#define HANDLER_IGNORE 1
#define STANDARD_ERROR 2
/* A 32-bit kernel may be built with 64-bit times alone. */
#define PPOLL_TIME64 414
#define SIGTIMEDWAIT_TIME64 421

#ifdef __NR_mmap2
#define kernel_stat stat64
#define NR_FSTAT __NR_fstat64
#define NR_MMAP __NR_mmap2
#define NR_GETUID __NR_getuid32
#define NR_GETGID __NR_getgid32
#else
#define kernel_stat stat
#define NR_FSTAT __NR_fstat
#define NR_MMAP __NR_mmap
#define NR_GETUID __NR_getuid
#define NR_GETGID __NR_getgid
#endif

/* The kernel's struct sigaction begins with the handler. All zeros mean the default action. */
typedef uintptr_t signal_action[5];

long sys_map(void **memory, size_t size, int protection, int flags, int fd)
{
	const long result = SYS_ARGS(NR_MMAP, 0, size, protection, flags, fd, 0);

	if ((unsigned long)result >= (unsigned long)-LAST_ERRNO)
		return result;
	*memory = (void *)result;
	return 0;
}

long sys_poll_for(void *requests, size_t count, uint32_t microseconds)
{
	long narrow[] = { (long)(microseconds / 1000000), (long)(microseconds % 1000000 * 1000) };
	int64_t wide[] = { narrow[0], narrow[1] };
	const long result = sys(ppoll, requests, count, narrow);

	return result == -ENOSYS ? SYS_ARGS(PPOLL_TIME64, requests, count, wide, 0, 0, 0) : result;
}

long sys_read_link(const char *path, char *link, size_t size)
{
	const long length = sys(readlinkat, SYS_CWD, path, link, size - 1);

	link[length > 0 ? length : 0] = '\0';
	return length;
}

uint64_t sys_file_stamp(int fd)
{
	struct kernel_stat file = { 0 };

	SYS_ARGS(NR_FSTAT, fd, &file, 0, 0, 0, 0);
	return ((uint64_t)file.st_ctime << 30 ^ file.st_ctime_nsec) * 0x9e3779b97f4a7c15u +
	       (uint64_t)file.st_size;
}

struct sys_file_system sys_file_system(const char *path)
{
	struct statfs found = { 0 };

	sys(statfs, path, &found);
	return (struct sys_file_system){
		(uint32_t)found.f_type,
		found.f_blocks ? (uint64_t)found.f_bavail * (uint64_t)found.f_bsize : UINT64_MAX
	};
}

void sys_raise_priority(void)
{
	sys(setpriority, OF_PROCESS, 0, HIGHEST_PRIORITY);
}

void sys_fill_standard_descriptors(void)
{
	int fd;

	while ((fd = sys_open(SYS_CWD, "/proc", O_RDONLY)) >= 0 && fd <= STANDARD_ERROR)
		continue;
	if (fd >= 0)
		sys(close, fd);
}

uint32_t sys_uid(void)
{
	return (uint32_t)SYS_ARGS(NR_GETUID, 0, 0, 0, 0, 0, 0);
}

uint32_t sys_gid(void)
{
	return (uint32_t)SYS_ARGS(NR_GETGID, 0, 0, 0, 0, 0, 0);
}

struct closing {
	bool (*is_needed)(int fd, const void *arg);
	const void *arg;
	int list;
};

static void close_unless_needed(int fd, void *arg)
{
	const struct closing *closing = arg;

	if (fd != closing->list && !closing->is_needed(fd, closing->arg))
		sys(close, fd);
}

bool sys_close_others(bool (*is_needed)(int fd, const void *arg), const void *arg)
{
	struct closing closing = { is_needed, arg, sys_open(SYS_CWD, "/proc/self/fd", O_RDONLY) };

	if (closing.list < 0)
		return false;
	sys_list_numbers(closing.list, close_unless_needed, &closing);
	sys(close, closing.list);
	return true;
}

static long wait_for_signal(uint64_t signals, void *info, const long *narrow, const int64_t *wide)
{
	const long result = sys(rt_sigtimedwait, &signals, info, narrow, SYS_SIGSET_SIZE);

	return result == -ENOSYS
		       ? SYS_ARGS(SIGTIMEDWAIT_TIME64, &signals, info, wide, SYS_SIGSET_SIZE, 0, 0)
		       : result;
}

long sys_take_signals(uint64_t signals, void *info)
{
	return wait_for_signal(signals, info, (long[2]){ 0 }, (int64_t[2]){ 0 });
}

long sys_wait_for_signal(uint64_t signals, void *info)
{
	return wait_for_signal(signals, info, NULL, NULL);
}

long sys_wait_for_signal_for(uint64_t signals, uint32_t microseconds)
{
	const long narrow[] = { (long)(microseconds / 1000000),
				(long)(microseconds % 1000000 * 1000) };

	return wait_for_signal(signals, NULL, narrow, (int64_t[]){ narrow[0], narrow[1] });
}

bool sys_is_ignored(int signal)
{
	signal_action action = { 0 };

	sys(rt_sigaction, signal, NULL, action, SYS_SIGSET_SIZE);
	return action[0] == HANDLER_IGNORE;
}

void sys_reset_signal(int signal)
{
	const signal_action action = { 0 };

	sys(rt_sigaction, signal, action, NULL, SYS_SIGSET_SIZE);
}
