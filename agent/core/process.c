#include "core/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>

#include "core/service.h"
#include "core/sys.h"
#include "core/text.h"

#ifdef __arm__
#define sys_id(name, ...) sys(name##32, __VA_ARGS__)
#else
#define sys_id(name, ...) sys(name, __VA_ARGS__)
#endif

#define TASKS "/proc/self/task"
#define STAT_STATE 3
#define STAT_START_TIME 22
#define STAT_START_STACK 28
#define STATUS_SIZE 4096
#define MAX_GROUPS 64

struct credentials {
	uint32_t uids[3], gids[3], groups[MAX_GROUPS];
	size_t group_count;
};

static struct {
	uint64_t next_look;
	uint32_t uid, gid;
	struct credentials adopted;
	int adopted_by;
	/* The service thread keeps it open for life, since daemons leave /proc behind by chroot
	 * just before they drop their privileges. */
	int tasks, opened_by;
} followed;

static bool has_tasks(void)
{
	if (service_tid() && followed.opened_by != service_tid()) {
		followed.tasks = sys_open(SYS_CWD, TASKS, O_RDONLY);
		followed.opened_by = service_tid();
	}
	return service_tid() && followed.tasks >= 0;
}

static const char *stat_text(const char *stat, int field)
{
	const char *at = stat;

	/* The second field is the name, in brackets, and may hold anything. */
	for (; *stat; stat++)
		if (*stat == ')')
			at = stat;
	for (field -= 2; *at && field; at++)
		field -= *at == ' ';
	return at;
}

static uintptr_t stat_field(const char *stat, int field)
{
	const char *at = stat_text(stat, field);

	return text_parse(&at, 10);
}

bool process_read_facts(struct process_facts *facts)
{
	static uintptr_t stack_top;
	char text[1024];

	text_format(text, sizeof(text), "/proc/self/task/%d/stat", (int)sys(getpid));
	if (!sys_read_text(SYS_CWD, text, text, sizeof(text)))
		return false;
	facts->identity = (uint32_t)stat_field(text, STAT_START_TIME);
	/* qemu makes this file up, with the program's stack but the time of the last exec. It
	 * crashes over it once the first thread has ended. */
	if (!stack_top && *stat_text(text, STAT_STATE) != 'Z' &&
	    sys_read_text(SYS_CWD, "/proc/self/stat", text, sizeof(text)))
		stack_top = stat_field(text, STAT_START_STACK);
	facts->stack_top = stack_top;
	/* A board can reach the same pid at the same tick of every boot. */
	sys_read_text(SYS_CWD, "/proc/sys/kernel/random/boot_id", text, sizeof(text));
	facts->identity = wire_crc(facts->identity, text, text_length(text));
	return true;
}

static size_t parse_list(const char *at, uint32_t *numbers, size_t most)
{
	size_t count = 0;

	while (count < most && text_is_digit(*at)) {
		numbers[count++] = (uint32_t)text_parse(&at, 10);
		at += *at == ' ' || *at == '\t';
	}
	return count;
}

uintptr_t process_memory_sign(void)
{
	char text[128];
	uint32_t pages[6] = { 0 };

	sys_read_text(SYS_CWD, "/proc/self/statm", text, sizeof(text));
	parse_list(text, pages, 6);
	/* The sizes of all mappings and of the writable ones. Under qemu only the second moves. */
	return pages[0] * 0x9e3779b1u + pages[5];
}

static bool read_status(int tid, char status[STATUS_SIZE])
{
	char path[48];

	text_format(path, sizeof(path), "%s%d/status", has_tasks() ? "" : TASKS "/", tid);
	return sys_read_text(has_tasks() ? followed.tasks : SYS_CWD, path, status, STATUS_SIZE);
}

/* `key` starts with a newline. Returns an empty string if the line is absent. */
static const char *status_line(const char *status, const char *key)
{
	for (; *status; status++) {
		const char *value = *status == '\n' ? text_after(status, key) : NULL;

		if (value)
			return value;
	}
	return status;
}

static void adopt_ids(const char *status)
{
	struct credentials now = { 0 };

	now.group_count = parse_list(status_line(status, "\nGroups:\t"), now.groups, MAX_GROUPS);
	if (parse_list(status_line(status, "\nUid:\t"), now.uids, 3) != 3 ||
	    parse_list(status_line(status, "\nGid:\t"), now.gids, 3) != 3)
		return;
	if (followed.adopted_by == service_tid() &&
	    __builtin_memcmp(&now, &followed.adopted, sizeof(now)) == 0)
		return;
	followed.adopted = now;
	followed.adopted_by = service_tid();

	/* Changing ids turns off the whole process's core dumps, which is not ours to decide. */
	long dumpable = sys(prctl, PR_GET_DUMPABLE);

	if (sys_id(geteuid, 0) != (long)now.uids[1])
		sys_id(setresuid, -1, 0, -1);
	sys_id(setgroups, now.group_count, now.groups);
	sys_id(setresgid, now.gids[0], now.gids[1], now.gids[2]);
	sys_id(setresuid, now.uids[0], now.uids[1], now.uids[2]);
	if (dumpable == 1)
		sys(prctl, PR_SET_DUMPABLE, 1);
}

static void adopt_capabilities(int tid)
{
	struct __user_cap_header_struct theirs = { _LINUX_CAPABILITY_VERSION_3, tid };
	struct __user_cap_header_struct ours = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct limit[2] = { 0 }, held[2] = { 0 };
	bool excess = false;

	if (sys(capget, &theirs, limit) || sys(capget, &ours, held))
		return;
	for (int i = 0; i < 2; i++) {
		excess |= (held[i].permitted & ~limit[i].permitted) != 0;
		held[i].permitted &= limit[i].permitted;
		held[i].effective &= limit[i].permitted;
	}
	if (excess)
		sys(capset, &ours, held);
}

static void follow_if_first(int tid, void *found)
{
	char status[STATUS_SIZE];

	if (*(bool *)found || tid == service_tid() || !read_status(tid, status) ||
	    *status_line(status, "\nState:\t") == 'Z')
		return;
	*(bool *)found = true;
	adopt_ids(status);
	adopt_capabilities(tid);
}

static bool others_exist(void)
{
	char status[STATUS_SIZE];

	if (!read_status(service_tid(), status))
		return true;

	const char *count = status_line(status, "\nThreads:\t");

	/* The first thread is counted even after its end. */
	return text_parse(&count, 10) > 2;
}

bool process_follow(uint64_t now)
{
	struct sys_file owner;
	bool found = false;

	if (!has_tasks() || sys_fstat(followed.tasks, &owner))
		return true;
	if (followed.adopted_by == service_tid() && owner.uid == followed.uid &&
	    owner.gid == followed.gid && now < followed.next_look)
		return true;
	followed.uid = owner.uid;
	followed.gid = owner.gid;
	followed.next_look = now + SECONDS(1);
	if (!sys_list_numbers(followed.tasks, follow_if_first, &found))
		return true;
	return found || others_exist();
}

bool process_thread_blocks(int tid, int signal)
{
	char status[STATUS_SIZE];

	if (!read_status(tid, status))
		return false;

	const char *mask = status_line(status, "\nSigBlk:\t");

	if (text_length(mask) < 16)
		return false;

	char digit[2] = { mask[15 - (signal - 1) / 4] };
	const char *at = digit;

	return text_parse(&at, 16) >> (signal - 1) % 4 & 1;
}
