#include "core/sys.h"

/* The kernel's headers, not libc's: these are the layouts that the system calls use. */
#include <asm/errno.h>
#include <asm/fcntl.h>
#include <asm/stat.h>
#include <linux/futex.h>
#include <linux/mman.h>

#include "core/text.h"

#ifdef __NR_mmap2
#define kernel_stat stat64
#define NR_FSTATAT __NR_fstatat64
#define NR_FSTAT __NR_fstat64
#define NR_MMAP __NR_mmap2
#else
#define kernel_stat stat
#define NR_FSTATAT __NR_newfstatat
#define NR_FSTAT __NR_fstat
#define NR_MMAP __NR_mmap
#endif

#define SET_MASK 2
#define LAST_ERRNO 4095

long sys_call_3(long a, long b, long c, long number)
{
	return machine_syscall(a, b, c, 0, 0, 0, number);
}

long sys_call_1(long a, long number)
{
	return sys_call_3(a, 0, 0, number);
}

long sys_call_0(long number)
{
	return sys_call_1(0, number);
}

int sys_open(int directory, const char *path, int flags)
{
	return (int)sys(openat, directory, path, flags | O_CLOEXEC | O_NOCTTY | O_LARGEFILE, 0644);
}

static long convert_stat(long result, const struct kernel_stat *raw, struct sys_file *file)
{
	*file = (struct sys_file){ .device = raw->st_dev,
				   .inode = raw->st_ino,
				   .size = (uint64_t)raw->st_size,
				   .blocks = (uint64_t)raw->st_blocks,
				   .mode = raw->st_mode,
				   .links = (uint32_t)raw->st_nlink,
				   .uid = raw->st_uid,
				   .gid = raw->st_gid };
	return result;
}

long sys_stat(int directory, const char *path, struct sys_file *file)
{
	struct kernel_stat raw = { 0 };

	return convert_stat(SYS_ARGS(NR_FSTATAT, directory, path, &raw, 0, 0, 0), &raw, file);
}

long sys_fstat(int fd, struct sys_file *file)
{
	struct kernel_stat raw = { 0 };

	return convert_stat(SYS_ARGS(NR_FSTAT, fd, &raw, 0, 0, 0, 0), &raw, file);
}

long sys_pread(int fd, void *buffer, size_t size, uint64_t offset)
{
	return sys(pread64, fd, buffer, size, MACHINE_WIDE_ARGUMENT(offset));
}

long sys_write_all(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		long done = sys(write, fd, at, size);

		if (done == -EINTR)
			continue;
		if (done <= 0)
			return done ? done : -EIO;
		at += done;
		size -= (size_t)done;
	}
	return 0;
}

bool sys_read_text(int directory, const char *path, char *text, size_t size)
{
	int fd = sys_open(directory, path, O_RDONLY);
	long got = fd < 0 ? fd : sys(read, fd, text, size - 1);

	if (fd >= 0)
		sys(close, fd);
	text[got > 0 ? got : 0] = '\0';
	return got > 0;
}

bool sys_list_names(int directory, void (*visit)(const char *name, void *arg), void *arg)
{
	uint64_t buffer[256];
	long got = sys(lseek, directory, 0, 0);

	while (got >= 0 && (got = sys(getdents64, directory, buffer, sizeof(buffer))) > 0) {
		for (const char *at = (char *)buffer; at < (char *)buffer + got;) {
			const struct sys_entry *entry = (const void *)at;

			visit(entry->name, arg);
			at += entry->size;
		}
	}
	return got == 0;
}

struct number_visit {
	void (*visit)(int number, void *arg);
	void *arg;
};

static void visit_if_number(const char *name, void *arg)
{
	const struct number_visit *numbers = arg;

	if (text_is_digit(*name))
		numbers->visit((int)text_parse(&name, 10), numbers->arg);
}

bool sys_list_numbers(int directory, void (*visit)(int number, void *arg), void *arg)
{
	return sys_list_names(directory, visit_if_number, &(struct number_visit){ visit, arg });
}

uintptr_t sys_map_anonymous(uintptr_t address, size_t size, int protection, int flags)
{
	uintptr_t memory = (uintptr_t)SYS_ARGS(NR_MMAP, address, size, protection, flags, -1, 0);

	return memory >= (uintptr_t)-LAST_ERRNO ? 0 : memory;
}

void *sys_allocate(size_t size)
{
	return (void *)sys_map_anonymous(0, size, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS);
}

void sys_release(void *memory, size_t size)
{
	sys(munmap, memory, size);
}

uint64_t sys_block_signals(void)
{
	uint64_t all = UINT64_MAX, before = 0;

	sys(rt_sigprocmask, SET_MASK, &all, &before, SYS_SIGSET_SIZE);
	return before;
}

void sys_restore_signals(uint64_t mask)
{
	sys(rt_sigprocmask, SET_MASK, &mask, NULL, SYS_SIGSET_SIZE, -(uintptr_t)machine_syscall);
}

bool sys_readable(uintptr_t address)
{
	/* The kernel reads the set before it looks at `how`. */
	return address >= SYS_PAGE &&
	       sys(rt_sigprocmask, -1, address & ~(uintptr_t)7, NULL, SYS_SIGSET_SIZE) == -EINVAL;
}

bool sys_word_equals(uintptr_t address, uint32_t value)
{
	/* This requeues no waiter, but first the kernel compares the word for us. */
	return sys_futex(address, FUTEX_CMP_REQUEUE_PRIVATE, 0, value) >= 0;
}
