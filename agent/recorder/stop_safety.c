#include "recorder/stop_safety.h"

#include <linux/futex.h>

#include "recorder/proc.h"
#include "recorder/ptrace_status.h"
#include "recorder/quiet_calls.h"
#include "runtime/strings.h"
#include "runtime/system.h"

bool safety_knows_call_numbers(void)
{
	char text[16];
	const char *at = text;

	proc_read(text, sizeof(text), "/proc/self/syscall");
	return text_is_digit(*at) && text_parse(&at, 10) == __NR_read;
}

static uint64_t filters_of(uint32_t tid)
{
	return proc_status_number(tid, "Seccomp_filters", proc_status_number(tid, "Seccomp", 0));
}

/* A container's filter, which binds us too, is made for any program, and so allows it. */
static bool may_restart(uint32_t tid)
{
	return filters_of(tid) <= filters_of((uint32_t)sys(getpid));
}

static bool is_quiet_futex(uint32_t tid, const struct blocked_call *call)
{
	const int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;

	if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
		return !call->arguments[3] || may_restart(tid);
	return operation == FUTEX_LOCK_PI;
}

/* These return as soon as they have anything, so a read that sleeps has taken nothing yet. */
static bool is_quiet_file(uint32_t tid, uint32_t fd)
{
	char path[48], link[32];

	text_format(path, sizeof(path), "/proc/%u/fd/%u", tid, fd);
	sys_read_link(path, link, sizeof(link));
	return text_after(link, "pipe:[") || text_equal(link, "anon_inode:[eventfd]") ||
	       text_equal(link, "anon_inode:[timerfd]") ||
	       text_equal(link, "anon_inode:[signalfd]");
}

static bool is_null_or_writable(const struct live_memory *memory, uint64_t address)
{
	const struct live_region *found = live_memory_find(memory, address);

	return !address || (found && found->region.start <= address && found->region.is_writable);
}

bool safety_of_call(uint32_t tid, unsigned word_size, const struct blocked_call *call,
		    const struct live_memory *memory)
{
	const struct quiet_call *known = quiet_calls_of(word_size);

	if (!call->is_in_call || !safety_knows_call_numbers())
		return false;
	while (known->kind && known->number != call->number)
		known++;
	switch (known->kind) {
	case QUIET_BY_RESTART:
		return may_restart(tid);
	case QUIET_FUTEX:
		return is_quiet_futex(tid, call);
	case QUIET_READ:
		return is_quiet_file(tid, (uint32_t)call->arguments[0]);
	case QUIET_POLL:
		return is_null_or_writable(memory, call->arguments[2]);
	case QUIET_SELECT:
		return is_null_or_writable(memory, call->arguments[4]);
	default:
		return known->kind == QUIET_ALWAYS;
	}
}

static void take_io(char *line, void *arg)
{
	struct thread_doings *doings = arg;
	const char *at;

	if ((at = text_after(line, "rchar: ")))
		doings->bytes_read = text_parse_wide(&at, 10);
	else if ((at = text_after(line, "syscr: ")))
		doings->reads = text_parse_wide(&at, 10);
}

struct thread_doings safety_read_doings(uint32_t pid, uint32_t tid)
{
	struct task_stat stat = { 0 };
	struct task_status status;

	proc_read_stat(pid, tid, &stat);
	task_status_read(tid, &status);

	struct thread_doings doings = { .user_ticks = stat.user_ticks,
					.system_ticks = stat.system_ticks,
					.sleeps = status.sleeps };

	doings.knows_reads =
		proc_visit_lines(proc_open("/proc/%u/task/%u/io", pid, tid), take_io, &doings);
	return doings;
}

/*
 * A thread that sleeps now and then may be on its way into any call. Of the calls that do not
 * sleep, a stop shortens a read of more than a page from a device such as /dev/urandom. Such a call
 * may also still be under way, unless the thread has been in user code.
 */
bool safety_of_running(const struct thread_doings *before, const struct thread_doings *after)
{
	if (after->sleeps != before->sleeps || after->user_ticks == before->user_ticks)
		return false;
	if (!after->knows_reads)
		return after->system_ticks == before->system_ticks;
	return after->bytes_read - before->bytes_read <= (after->reads - before->reads) * SYS_PAGE;
}
