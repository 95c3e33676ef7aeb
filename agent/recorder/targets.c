#include "recorder/targets.h"

#include <asm/errno.h>

#include "recorder/processes.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define MOST_CHILDREN_NAMED 16

bool target_is_alive(uint32_t pid)
{
	struct task_stat stat;

	return proc_read_stat(pid, pid, &stat) &&
	       ((stat.state != 'Z' && stat.state != 'X') || stat.threads > 1);
}

bool targets_are_alive(const struct recorder_settings *settings)
{
	for (size_t i = 0; i < settings->pid_count; i++)
		if (target_is_alive(settings->pids[i]))
			return true;
	return !settings->pid_count;
}

bool targets_include(const struct recorder_settings *settings, uint32_t pid)
{
	for (size_t i = 0; i < settings->pid_count; i++)
		if (settings->pids[i] == pid)
			return true;
	return false;
}

static bool check_proc(void)
{
	char own[16];
	const char *at = own;

	if (sys_read_link("/proc/self", own, sizeof(own)) < 0)
		say("cannot read /proc. Mount /proc, with: mount -t proc proc /proc");
	else if (text_parse(&at, 10) != (uintptr_t)sys(getpid))
		say("/proc shows the processes of another pid namespace. Mount this namespace's "
		    "own, "
		    "or run crossprof-agent outside the container.");
	else
		return true;
	return false;
}

static bool check_process(uint32_t pid)
{
	char byte[2];

	if (!target_is_alive(pid)) {
		say("there is no running process %u", pid);
		return false;
	}

	const long result = proc_read(byte, sizeof(byte), "/proc/%u/maps", pid);

	if (result == -EACCES || result == -EPERM)
		say("no permission to sample process %u, which is another user's or has changed "
		    "its "
		    "privileges. Run crossprof-agent as root.",
		    pid);
	return result != -EACCES && result != -EPERM;
}

bool targets_check(struct recorder_settings *settings)
{
	const uint32_t *given = settings->pids;
	const size_t count = settings->pid_count;
	uint32_t *pids = allocate(count * sizeof(*pids));

	if (!check_proc())
		return false;
	settings->pids = pids;
	settings->pid_count = 0;
	for (size_t i = 0; i < count; i++) {
		const uint32_t pid = (uint32_t)proc_status_number(given[i], "Tgid", given[i]);

		if (pid != settings->child && !check_process(pid))
			return false;
		if (!targets_include(settings, pid))
			pids[settings->pid_count++] = pid;
	}
	return true;
}

struct children {
	const struct recorder_settings *settings;
	char list[MOST_CHILDREN_NAMED * 12];
	size_t length, count;
};

static void note_child(int number, void *arg)
{
	struct children *children = arg;
	const uint32_t pid = (uint32_t)number;
	struct task_stat stat;

	if (number == sys(getpid) || targets_include(children->settings, pid) ||
	    !proc_read_stat(pid, pid, &stat) || stat.state == 'Z' ||
	    !targets_include(children->settings, stat.parent))
		return;
	if (children->count++ < MOST_CHILDREN_NAMED)
		children->length +=
			text_format(children->list + children->length,
				    sizeof(children->list) - children->length, ",%u", pid);
}

void targets_mention_children(const struct recorder_settings *settings)
{
	struct children children = { .settings = settings };

	if (settings->pid_count && !settings->child)
		proc_visit_numbers(proc_open("/proc"), note_child, &children);
	if (children.count)
		say("children that are already running are not sampled unless you add them to "
		    "--pid: %s%s",
		    children.list + 1, children.count > MOST_CHILDREN_NAMED ? " and more" : "");
}
