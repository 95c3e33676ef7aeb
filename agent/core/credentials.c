#include "core/credentials.h"

#include <linux/capability.h>
#include <sys/prctl.h>

#include "core/tasks.h"
#include "core/text.h"
#include "shared/same_tail.h"

#ifdef __NR_setresuid32
#define sys_id(name, ...) sys(name##32, __VA_ARGS__)
#else
#define sys_id(name, ...) sys(name, __VA_ARGS__)
#endif

#define MAX_GROUPS 64
#define DIFFERS(a, b, member) (__builtin_memcmp((a)->member, (b)->member, sizeof((a)->member)) != 0)

struct credentials {
	uint32_t uids[3], gids[3], groups[MAX_GROUPS];
	uint64_t group_count, permitted, effective, inheritable;
};

/* The credentials that were last copied, and the service thread that took them on. */
static struct {
	struct credentials credentials;
	int tid;
} followed;

static bool read_credentials(int tid, struct credentials *credentials)
{
	char text[TASKS_STATUS_SIZE];
	const char *status = text;

	tasks_read(tid, "status", text, sizeof(text));
	*credentials = (struct credentials){ 0 };
	if (text_parse_list(tasks_status_value(&status, "Uid"), credentials->uids, 3) != 3 ||
	    text_parse_list(tasks_status_value(&status, "Gid"), credentials->gids, 3) != 3)
		return false;
	credentials->group_count = text_parse_list(tasks_status_value(&status, "Groups"),
						   credentials->groups, MAX_GROUPS);
	credentials->inheritable = tasks_status_number(&status, "CapInh", 16);
	credentials->permitted = tasks_status_number(&status, "CapPrm", 16);
	credentials->effective = tasks_status_number(&status, "CapEff", 16);
	return true;
}

static void set_ids(const struct credentials *own, const struct credentials *wanted)
{
	bool groups = own->group_count != wanted->group_count || DIFFERS(own, wanted, groups);
	bool gids = DIFFERS(own, wanted, gids), uids = DIFFERS(own, wanted, uids);

	if (!groups && !gids && !uids)
		return;

	/* Changing ids turns off the whole process's core dumps, which is not ours to decide. */
	long dumpable = sys(prctl, PR_GET_DUMPABLE);

	/* The program may have become root again for a moment, to make the change. */
	if (own->uids[1] && (!own->uids[0] || !own->uids[2]))
		uids |= !sys_id(setresuid, -1, 0, -1);
	if (groups)
		sys_id(setgroups, wanted->group_count, wanted->groups);
	if (gids)
		sys_id(setresgid, wanted->gids[0], wanted->gids[1], wanted->gids[2]);
	if (uids)
		sys_id(setresuid, wanted->uids[0], wanted->uids[1], wanted->uids[2]);
	if (dumpable == 1)
		sys(prctl, PR_SET_DUMPABLE, 1);
}

static void limit_capabilities(const struct credentials *own, uint64_t limit)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct kept[2];

	if (!(own->permitted & ~limit))
		return;
	for (int i = 0; i < 2; i++)
		kept[i] = (struct __user_cap_data_struct){
			.effective = (uint32_t)((own->effective & limit) >> 32 * i),
			.permitted = (uint32_t)((own->permitted & limit) >> 32 * i),
			.inheritable = (uint32_t)(own->inheritable >> 32 * i)
		};
	sys(capset, &header, kept);
}

void credentials_follow(int tid)
{
	const int self = (int)sys(gettid);
	struct credentials wanted, own;

	if (!read_credentials(tid, &wanted) ||
	    (followed.tid == self &&
	     same_tail(&wanted + 1, &followed.credentials + 1, sizeof(wanted)) == sizeof(wanted)) ||
	    !read_credentials(self, &own))
		return;
	followed.credentials = wanted;
	followed.tid = self;
	set_ids(&own, &wanted);
	if (read_credentials(self, &own))
		limit_capabilities(&own, wanted.permitted);
}
