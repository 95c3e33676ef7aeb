#include "recorder/wake_ups.h"

#include "recorder/proc.h"
#include "runtime/strings.h"

/* These calls of Linux 5.2 have the same numbers on every processor. */
enum {
	FSOPEN = 430,
	FSCONFIG,
	FSMOUNT,
};

#define CLOSE_ON_EXEC 1
#define CREATE_FILE_SYSTEM 6

/* The mount belongs to no directory, so nobody else sees it, and it ends with its descriptor. */
static int mount_unattached(void)
{
	const long context = SYS_ARGS(FSOPEN, "tracefs", CLOSE_ON_EXEC, 0, 0, 0, 0, 0);

	if (context < 0)
		return (int)context;

	const long result = SYS_ARGS(FSCONFIG, context, CREATE_FILE_SYSTEM, 0, 0, 0, 0, 0)
				    ?: SYS_ARGS(FSMOUNT, context, CLOSE_ON_EXEC, 0, 0, 0, 0, 0);

	sys(close, context);
	return (int)result;
}

static void take_line(char *line, void *arg)
{
	struct wake_ups *found = arg;
	const char *at;

	if ((at = text_after(line, "ID: ")))
		found->id = (uint32_t)text_parse(&at, 10);
	else if ((at = text_after(line, "\tfield:pid_t pid;\toffset:")))
		found->tid_offset = (uint32_t)text_parse(&at, 10);
}

/* It closes `directory`. */
static bool read_format(int directory, struct wake_ups *found)
{
	if (directory < 0)
		return false;
	proc_visit_lines(sys_open(directory, "events/sched/sched_waking/format", 0), take_line,
			 found);
	sys(close, directory);
	return found->id && found->tid_offset;
}

bool wake_ups_find(struct wake_ups *found)
{
	return read_format(proc_open("/sys/kernel/tracing"), found) ||
	       read_format(mount_unattached(), found) ||
	       read_format(proc_open("/sys/kernel/debug/tracing"), found);
}
