#include "profile/waits.h"

#include <string.h>

#include "base/text.h"

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KINDS] = {
		[WAIT_KIND_UNKNOWN] = "unknown reason",
		[WAIT_KIND_LOCK] = "lock",
		[WAIT_KIND_CONDITION] = "condition",
		[WAIT_KIND_FUTEX] = "futex",
		[WAIT_KIND_DISK] = "disk",
		[WAIT_KIND_NETWORK] = "network or pipe",
		[WAIT_KIND_SLEEP] = "sleep",
		[WAIT_KIND_PAGE_FAULT] = "page fault",
		[WAIT_KIND_CPU] = "waiting for a CPU",
		[WAIT_KIND_JOIN] = "thread or child",
		[WAIT_KIND_DEVICE] = "device",
		[WAIT_KIND_SIGNAL] = "signal",
		[WAIT_KIND_STOPPED] = "stopped",
		[WAIT_KIND_KERNEL] = "in the kernel",
	};

	return names[kind];
}

enum wait_kind wait_kind_of_leaf(const char *name)
{
	enum wait_kind kind = 0;

	for (; kind < WAIT_KINDS; kind++) {
		const char *own = wait_kind_name(kind);

		if (*name == '[' && starts_with(name + 1, own) &&
		    strcmp(name + 1 + strlen(own), "]") == 0)
			break;
	}
	return kind;
}

void waits_deinit(struct wait_sums *sums, struct wait_history *history)
{
	RELEASE(sums->sites);
	RELEASE(sums->tallies);
	RELEASE(sums->threads);
	RELEASE(history->waits);
	RELEASE(history->sightings);
	RELEASE(history->stretches);
	RELEASE(history->moments);
}
