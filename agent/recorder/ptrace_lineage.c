#include "recorder/ptrace_lineage.h"

#include <sys/wait.h>

#include "recorder/ptrace_status.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

#define SET_CHILD_SUBREAPER 36
#define SEARCH_INTERVAL_US SECONDS(1)
#define QUIET_INTERVAL_US MS(250)

struct search {
	struct lineage *lineage;
	uint32_t *pids;
	size_t count, capacity;
	size_t old; /* The first of the lineage's `pids` that this listing has not passed. */
	bool finds_bystanders;
};

static struct member *find(const struct lineage *lineage, uint32_t pid)
{
	struct member *member = lineage->members;

	while (member && (member->pid != pid || member->is_gone))
		member = member->next;
	return member;
}

static struct member *add(struct lineage *lineage, uint32_t pid, const struct task_stat *stat)
{
	struct member *member = allocate(sizeof(*member));

	member->pid = member->hold.pid = pid;
	member->parent = stat->parent;
	member->start_ticks = stat->start_ticks;
	member->next = lineage->members;
	return lineage->members = member;
}

static void consider(struct search *search, uint32_t pid)
{
	struct lineage *lineage = search->lineage;
	struct task_stat stat;

	if (find(lineage, pid) || !proc_read_stat(pid, pid, &stat))
		return;

	const struct member *parent = find(lineage, stat.parent);

	if (parent && !parent->is_bystander)
		add(lineage, pid, &stat)->is_bystander = search->finds_bystanders;
	else if (lineage->adopts_orphans && stat.parent == (uint32_t)sys(getpid))
		add(lineage, pid, &stat);
}

static void list_process(int number, void *arg)
{
	struct search *search = arg;
	const struct lineage *lineage = search->lineage;
	const uint32_t pid = (uint32_t)number;

	if (search->count == search->capacity)
		search->pids = reallocate(search->pids, search->capacity = 2 * search->count + 64,
					  sizeof(pid));
	search->pids[search->count++] = pid;
	while (search->old < lineage->pid_count && lineage->pids[search->old] < pid)
		search->old++;
	if (search->old == lineage->pid_count || lineage->pids[search->old] != pid)
		consider(search, pid);
}

/* Where ids have wrapped around, a child is listed before its parent, and needs another pass. */
static void search_processes(struct lineage *lineage, bool finds_bystanders)
{
	struct search search = { .lineage = lineage, .finds_bystanders = finds_bystanders };
	const struct member *newest;

	do {
		newest = lineage->members;
		search.count = search.old = 0;
		proc_visit_numbers(proc_open("/proc"), list_process, &search);
	} while (lineage->members != newest && lineage->pid_count &&
		 lineage->members->pid < lineage->pids[lineage->pid_count - 1]);
	release(lineage->pids);
	lineage->pids = search.pids;
	lineage->pid_count = search.count;
	lineage->searched_us = sys_now();
}

/* /proc/loadavg ends with the last id that was given out. That comes a moment before the process
 * shows, and a container may fake the file. */
static bool may_have_forked(struct lineage *lineage)
{
	char text[96];

	proc_read(text, sizeof(text), "/proc/loadavg");

	const char *at = text_find_last(text, ' ') ?: " ";
	const bool was_forking = lineage->was_forking;

	at++;

	const uint64_t newest = text_parse_wide(&at, 10);

	lineage->was_forking = newest != lineage->newest_pid;
	lineage->newest_pid = newest;
	return was_forking || lineage->was_forking ||
	       sys_now() - lineage->searched_us >= SEARCH_INTERVAL_US;
}

void lineage_init(struct lineage *lineage, const struct recorder_settings *settings)
{
	struct task_stat stat;

	lineage->meter = (struct meter){
		.period_us = settings->period_us,
		.user_only = settings->user_only,
		.has_schedstat = task_has_schedule(),
	};
	for (size_t i = 0; i < settings->pid_count; i++) {
		const uint32_t pid = settings->pids[i];

		if (proc_read_stat(pid, pid, &stat))
			add(lineage, pid, &stat)->hold.is_own_child = pid == settings->child;
	}
	search_processes(lineage, true);
	/* A daemon's parent ends too soon to be seen, and it would then pass for a child of init.
	 */
	lineage->adopts_orphans = settings->child && !sys(prctl, SET_CHILD_SUBREAPER, 1);
}

static void member_free(struct member *member)
{
	release(member->threads.at);
	release(member);
}

void lineage_deinit(struct lineage *lineage)
{
	if (lineage->adopts_orphans)
		sys(prctl, SET_CHILD_SUBREAPER, 0);
	for (struct member *member; (member = lineage->members); member_free(member))
		lineage->members = member->next;
	release(lineage->pids);
}

/* Returns how far the figure has risen. */
static uint64_t advance(uint64_t *figure, uint64_t value)
{
	const uint64_t rise = value > *figure ? value - *figure : 0;

	*figure += rise;
	return rise;
}

/* The result may fall again, if the parent was read before its child was found to be gone. */
static void count_unseen(struct lineage *lineage, struct member *member)
{
	lineage->cpu_us -= member->unseen_us;
	member->unseen_us = member->children_us > member->seen_children_us
				    ? member->children_us - member->seen_children_us
				    : 0;
	lineage->cpu_us += member->unseen_us;
}

static void note_gone(struct lineage *lineage, struct member *member)
{
	struct member *parent = find(lineage, member->parent);

	member->has_ended = member->is_gone = true;
	if (!parent || parent->is_bystander)
		return;
	parent->seen_children_us += member->cpu_us + member->children_us;
	count_unseen(lineage, parent);
}

static void update_member(struct lineage *lineage, struct member *member, bool is_gap)
{
	const uint64_t clock_us = task_process_time(member->pid);
	const bool user_only = lineage->meter.user_only;
	struct task_stat stat;

	/* The end of a process may come after the last time that its clock shows. */
	if (clock_us && clock_us == member->clock_us && !is_gap &&
	    sys_now() - member->read_us < QUIET_INTERVAL_US)
		return;
	member->clock_us = clock_us;
	member->read_us = sys_now();
	if (!proc_read_stat(member->pid, 0, &stat) || stat.start_ticks != member->start_ticks) {
		note_gone(lineage, member);
		return;
	}
	member->parent = stat.parent;
	member->has_ended = stat.state == 'Z' && stat.threads <= 1;

	const uint64_t ticks = stat.user_ticks + (user_only ? 0 : stat.system_ticks);
	const uint64_t used_us =
		advance(&member->cpu_us, clock_us && !user_only ? clock_us : ticks * PROC_TICK_US);

	member->children_us =
		(stat.children_user_ticks + (user_only ? 0 : stat.children_system_ticks)) *
		PROC_TICK_US;
	if (member->is_bystander)
		return;
	if (lineage->has_started)
		lineage->cpu_us += used_us;
	else
		member->seen_children_us = member->children_us;
	count_unseen(lineage, member);
	if (!lineage->skips_threads)
		meters_update(&member->threads, &lineage->meter, member->pid, used_us, is_gap);
	if (member->has_ended && !member->hold.is_own_child && stat.parent == (uint32_t)sys(getpid))
		sys(wait4, member->pid, NULL, WNOHANG);
}

void lineage_update(struct lineage *lineage, bool is_gap)
{
	if (may_have_forked(lineage))
		search_processes(lineage, false);
	for (struct member *member = lineage->members; member; member = member->next)
		if (!member->is_gone)
			update_member(lineage, member, is_gap || !lineage->has_started);
}

bool lineage_prune(struct lineage *lineage, void (*forget)(uint32_t pid, void *arg), void *arg)
{
	bool is_alive = false;

	for (struct member **link = &lineage->members, *member; (member = *link);) {
		const bool is_held = member->hold.tid || member->hold.traces_zombie;

		is_alive |= is_held || (!member->has_ended && !member->is_bystander);
		if (!member->is_gone || is_held) {
			link = &member->next;
			continue;
		}
		*link = member->next;
		forget(member->pid, arg);
		member_free(member);
	}
	return is_alive;
}
