#include "recorder/proc.h"

#include <asm/fcntl.h>

#include "runtime/strings.h"
#include "shared/wire.h"

#define FIRST_PID_NAMESPACE "pid:[4026531836]"
#define PF_EXITING 0x4
#define PF_DUMPCORE 0x200
#define PF_KTHREAD 0x200000

static __attribute__((format(printf, 1, 0))) int open_formatted(const char *format, va_list args)
{
	char path[SYS_PATH_MAX + 64];

	text_vformat(path, sizeof(path), format, args);
	return sys_open(SYS_CWD, path, O_RDONLY | O_NONBLOCK);
}

int proc_open(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const int fd = open_formatted(format, args);

	va_end(args);
	return fd;
}

int proc_open_task(uint32_t pid, uint32_t tid)
{
	return proc_open("/proc/%u/task/%u", pid, tid);
}

long proc_read(char *text, size_t size, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const int fd = open_formatted(format, args);
	const long length = fd < 0 ? fd : sys(read, fd, text, size - 1);

	va_end(args);
	if (fd >= 0)
		sys(close, fd);
	text[length > 0 ? length : 0] = '\0';
	return length;
}

bool proc_visit_lines(int fd, void (*visit)(char *line, void *arg), void *arg)
{
	char buffer[8192];
	size_t held = 0;
	bool is_skipping = false;
	long length;

	if (fd < 0)
		return false;
	while ((length = sys(read, fd, buffer + held, sizeof(buffer) - held)) > 0) {
		char *line = buffer, *limit = buffer + held + length;

		for (char *at = buffer + held; at < limit; at++) {
			/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
			if (*at != '\n')
				continue;
			*at = '\0';
			if (!is_skipping)
				visit(line, arg);
			is_skipping = false;
			line = at + 1;
		}
		held = (size_t)(limit - line);
		if (held == sizeof(buffer)) {
			is_skipping = true;
			held = 0;
		}
		__builtin_memmove(buffer, line, held);
	}
	sys(close, fd);
	return length == 0;
}

bool proc_visit_numbers(int fd, void (*visit)(int number, void *arg), void *arg)
{
	if (fd < 0)
		return false;

	const bool is_whole = sys_list_numbers(fd, visit, arg);

	sys(close, fd);
	return is_whole;
}

/* Reads a number, and moves past the separator that follows it. */
static uint64_t take_number(const char **at, unsigned base)
{
	*at += **at == '-' && base == 10;

	const uint64_t number = text_parse_wide(at, base);

	*at += **at != '\0';
	return number;
}

bool proc_read_stat(uint32_t pid, uint32_t tid, struct task_stat *stat)
{
	/* The fields' numbers in proc(5). */
	enum {
		PARENT = 4,
		FLAGS = 9,
		MINOR_FAULTS,
		MAJOR_FAULTS = 12,
		USER_TIME = 14,
		SYSTEM_TIME,
		CHILDREN_USER_TIME,
		CHILDREN_SYSTEM_TIME,
		THREADS = 20,
		START_TIME = 22,
		CORE = 39,
		REAL_TIME_PRIORITY,
	};
	uint64_t fields[REAL_TIME_PRIORITY + 1];
	char text[768];

	if (tid)
		proc_read(text, sizeof(text), "/proc/%u/task/%u/stat", pid, tid);
	else
		proc_read(text, sizeof(text), "/proc/%u/stat", pid);

	/* The name may itself hold brackets and spaces. */
	const char *name = text_find(text, '('), *at = text_find_last(text, ')');

	if (!name || !at || at < name || text_length(at) < 4)
		return false;
	*stat = (struct task_stat){ .state = at[2] };
	text_copy(stat->name, sizeof(stat->name), name + 1, (size_t)(at - name - 1));
	at += 4;
	for (size_t i = PARENT; i <= REAL_TIME_PRIORITY; i++)
		fields[i] = take_number(&at, 10);
	stat->parent = (uint32_t)fields[PARENT];
	stat->threads = (uint32_t)fields[THREADS];
	stat->is_kernel_thread = fields[FLAGS] & PF_KTHREAD;
	stat->is_exiting = fields[FLAGS] & PF_EXITING;
	stat->is_dumping = fields[FLAGS] & PF_DUMPCORE;
	stat->user_ticks = fields[USER_TIME];
	stat->system_ticks = fields[SYSTEM_TIME];
	stat->start_ticks = fields[START_TIME];
	stat->children_user_ticks = fields[CHILDREN_USER_TIME];
	stat->children_system_ticks = fields[CHILDREN_SYSTEM_TIME];
	stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
	stat->core = (uint32_t)fields[CORE];
	stat->real_time_priority = (uint32_t)fields[REAL_TIME_PRIORITY];
	return true;
}

uint64_t proc_status_number(uint32_t tid, const char *key, uint64_t fallback)
{
	char text[SYS_PAGE], label[48];
	const long length = proc_read(text, sizeof(text), "/proc/%u/status", tid);
	const size_t skipped = text_format(label, sizeof(label), "\n%s:\t", key);
	const char *at = length > 0 ? text_search(text, (size_t)length, label) : NULL;

	if (!at)
		return fallback;
	at += skipped;
	return text_parse_wide(&at, 10);
}

static void take_inner_id(char *line, void *id)
{
	const char *last = text_after(line, "NSpid:") ? text_find_last(line, '\t') : NULL;

	if (last++)
		*(uint32_t *)id = (uint32_t)text_parse(&last, 10);
}

uint32_t proc_inner_id(uint32_t tid)
{
	proc_visit_lines(proc_open("/proc/%u/status", tid), take_inner_id, &tid);
	return tid;
}

bool proc_is_in_container(void)
{
	char link[32] = "";

	return sys(readlinkat, SYS_CWD, "/proc/self/ns/pid", link, sizeof(link) - 1) > 0 &&
	       !text_equal(link, FIRST_PID_NAMESPACE);
}

uint32_t proc_boot_identity(void)
{
	char boot[64];

	proc_read(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	return wire_crc(0, boot, text_length(boot));
}

void proc_parse_mapping(const char *line, struct proc_mapping *mapping)
{
	*mapping = (struct proc_mapping){ .start = take_number(&line, 16) };
	mapping->end = take_number(&line, 16);
	for (; *line && *line != ' '; line++) {
		mapping->is_writable |= *line == 'w';
		mapping->is_executable |= *line == 'x';
	}
	line += *line != '\0';
	mapping->offset = take_number(&line, 16);

	const uint32_t major = (uint32_t)take_number(&line, 16);

	mapping->device = proc_device(major, (uint32_t)take_number(&line, 16));
	mapping->inode = take_number(&line, 10);
	while (*line == ' ')
		line++;
	mapping->path = line;
}

struct core_count {
	void (*visit)(int core, void *arg);
	void *arg;
	uint32_t count;
};

static void count_core(char *line, void *arg)
{
	struct core_count *cores = arg;
	const char *number = text_after(line, "cpu");

	if (!number || !text_is_digit(*number))
		return;
	cores->count++;
	if (cores->visit)
		cores->visit((int)text_parse(&number, 10), cores->arg);
}

/* /proc/stat has a line for each, and unlike /sys it is always mounted. */
uint32_t proc_visit_cores(void (*visit)(int core, void *arg), void *arg)
{
	struct core_count cores = { visit, arg, 0 };

	proc_visit_lines(proc_open("/proc/stat"), count_core, &cores);
	return cores.count;
}
