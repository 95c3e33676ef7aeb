#include "core/tasks.h"

#include <fcntl.h>

#include "core/service_wait.h"
#include "core/text.h"

#define PATH_SIZE 32
#define TID_DIGITS 10
/* In `stat`, a pid and the name of a thread of a process end before this. */
#define NAME_END_MAX 32
/* libc lets no thread of the program block these. */
#define LIBC_SIGNALS (SYS_SIGNAL_BIT(32) | SYS_SIGNAL_BIT(33))

static struct {
	int directory, first_stat, pid;
} tasks;

void tasks_open(void)
{
	char path[PATH_SIZE];

	tasks.pid = (int)sys(getpid);
	tasks.directory = sys_open(SYS_CWD, "/proc/self/task", O_RDONLY);
	text_format(path, sizeof(path), "%d/stat", tasks.pid);
	tasks.first_stat =
		tasks.directory < 0 ? tasks.directory : sys_open(tasks.directory, path, O_RDONLY);
}

void tasks_close(void)
{
	sys(close, tasks.first_stat);
	sys(close, tasks.directory);
}

int tasks_directory(void)
{
	return tasks.first_stat < 0 ? tasks.first_stat : tasks.directory;
}

bool tasks_list(void (*visit)(int tid, void *arg), void *arg)
{
	return sys_list_numbers(tasks.directory, visit, arg);
}

/* The kernel adds a new thread at the end of the list, and `.` and `..` come first. */
bool tasks_are_still(unsigned count, int last_tid)
{
	uint64_t entries[8];
	const struct sys_entry *entry = (const void *)entries;
	const char *name = entry->name;

	sys(lseek, tasks.directory, count + 1, 0);

	const long got = sys(getdents64, tasks.directory, entries, sizeof(entries));

	return got > 0 && got == entry->size && text_parse(&name, 10) == (uintptr_t)last_tid;
}

bool tasks_read(int tid, const char *file, char *text, size_t size)
{
	char path[PATH_SIZE], *const slash = path + TID_DIGITS, *at = slash;

	service_progress();
	for (*at = '/'; (*++at = *file); file++)
		continue;
	return sys_read_text(tasks.directory, text_decimal_before(slash, (unsigned)tid), text,
			     size);
}

bool tasks_read_first_stat(char stat[TASKS_STAT_SIZE])
{
	long got = sys_pread(tasks.first_stat, stat, TASKS_STAT_SIZE - 1, 0);

	stat[got > 0 ? got : 0] = '\0';
	return got > 0;
}

const char *tasks_status_value(const char **status, const char *key)
{
	for (const char *at = *status, *rest; *(at = text_skip_to(at, *key)); at++) {
		if ((at == *status || at[-1] == '\n') && (rest = text_after(at, key)) &&
		    (rest = text_after(rest, ":\t"))) {
			/* The next search starts on the next line, since a name can look like a
			 * key. */
			*status = text_line_end(rest);
			return rest;
		}
	}
	return "";
}

uint64_t tasks_status_number(const char **status, const char *key, unsigned base)
{
	const char *at = tasks_status_value(status, key);

	while (*at == ' ')
		at++;
	return text_parse_wide(&at, base);
}

bool tasks_describe(int tid, struct task *task)
{
	char text[TASKS_STATUS_SIZE];
	const bool read = tasks_read(tid, "status", text, sizeof(text));
	const char *status = text, *name = tasks_status_value(&status, "Name");

	*task = (struct task){ .has_ended = *tasks_status_value(&status, "State") == 'Z' };

	const char *queued = tasks_status_value(&status, "SigQ");
	uintptr_t used = text_parse(&queued, 10), limit = *queued++ ? text_parse(&queued, 10) : 0;

	task->signal_room = limit > used ? limit - used : 0;
	task->pending = tasks_status_number(&status, "SigPnd", 16);
	task->blocked = tasks_status_number(&status, "SigBlk", 16);
	if (tasks_status_number(&status, "Seccomp", 10)) {
		task->filters = (uint32_t)tasks_status_number(&status, "Seccomp_filters", 10);
		task->filters += !task->filters;
	}
	/* qemu renumbers the real-time signals, so there only signal 64 shows that all are
	 * blocked. */
	if (tid != tasks.pid && task->blocked & (LIBC_SIGNALS | SYS_SIGNAL_BIT(64))) {
		task->is_agent = text_after(name, TASKS_AGENT_NAME "\n");
		task->is_kernels = text_after(name, "iou-");
	}
	return read;
}

const char *tasks_stat_value(const char *stat, enum tasks_field field)
{
	const char *at = stat;

	/* The second field is the name, in brackets, and may hold anything. */
	for (size_t left = NAME_END_MAX; left && *stat; left--, stat++)
		if (*stat == ')')
			at = stat;
	for (unsigned left = field - 2; *at && left; at++)
		left -= *at == ' ';
	return at;
}

uintptr_t tasks_stat_number(const char *stat, enum tasks_field field)
{
	const char *at = tasks_stat_value(stat, field);

	return text_parse(&at, 10);
}
