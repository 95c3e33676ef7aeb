#include "core/process.h"

#include <errno.h>
#include <signal.h>

#include "core/activity.h"
#include "core/credentials.h"
#include "core/sandbox.h"
#include "core/service.h"
#include "core/signals.h"
#include "core/tasks.h"
#include "core/text.h"

#define INSPECTION_INTERVAL MS(250)
#define CREDENTIALS_INTERVAL SECONDS(1)
#define WAIT_SIGNAL_MASK 0x7f

static struct {
	int follower; /* The service thread that the other members describe. */
	uint64_t next_inspection, next_credentials;
	uint32_t uid, gid;
	bool has_ended;
	uint32_t status; /* As wait gives it. */
} process;

/* A count of the live threads, without this service thread. */
struct census {
	unsigned program_threads;
	int first, other_agent;
};

long process_read_facts(struct process_facts *facts)
{
	static uintptr_t stack_top;
	char text[TASKS_STAT_SIZE];

	if (!tasks_read_first_stat(text))
		return tasks_directory() < 0 ? tasks_directory() : -EIO;
	facts->identity = (uint32_t)tasks_stat_number(text, STAT_START_TIME);
	/* qemu fakes /proc/self/stat. Its version has the right stack address but the wrong start
	 * time, and reading it crashes qemu once the first thread has ended. */
	if (!stack_top && *tasks_stat_value(text, STAT_STATE) != 'Z' &&
	    sys_read_text(SYS_CWD, "/proc/self/stat", text, sizeof(text)))
		stack_top = tasks_stat_number(text, STAT_START_STACK);
	facts->stack_top = stack_top;
	/* A board can reach the same pid at the same tick of every boot. */
	sys_read_text(SYS_CWD, "/proc/sys/kernel/random/boot_id", text, sizeof(text));
	facts->identity = wire_crc(facts->identity, text, text_length(text));
	return 0;
}

const char *process_explain(long result)
{
	return result == -ENOENT ? "/proc is not mounted" : text_error(result);
}

uintptr_t process_memory_hash(void)
{
	char text[128];
	uint32_t pages[6] = { 0 };

	sys_read_text(SYS_CWD, "/proc/self/statm", text, sizeof(text));
	text_parse_list(text, pages, 6);
	/* The sizes of all mappings and of the writable ones. Under qemu only the second moves. */
	return pages[0] * 0x9e3779b1u + pages[5];
}

static void count_thread(int tid, void *arg)
{
	struct census *census = arg;
	struct task task;

	if (tid == service_tid() || tid == sys(getpid) || census->program_threads > 1)
		return;
	tasks_describe(tid, &task);
	if (task.is_agent)
		census->other_agent = tid;
	else if (!task.has_ended && !census->program_threads++)
		census->first = tid;
}

/* For a process whose first thread has ended. It counts no further than 2. */
static struct census take_census(void)
{
	struct census census = { 0 };

	if (!tasks_list(count_thread, &census))
		census.program_threads = 2;
	return census;
}

static bool is_called(int signal, uint64_t pending)
{
	struct task self;
	siginfo_t info;

	/* One that is pending for the whole process is the program's, and must stay. */
	return pending & SYS_SIGNAL_BIT(signal) && tasks_describe(service_tid(), &self) &&
	       self.pending & SYS_SIGNAL_BIT(signal) && sys_take_signal(signal, &info) == signal &&
	       info.si_code == SI_TKILL;
}

static enum process_state inspect(uint64_t now)
{
	struct census census = { .first = (int)sys(getpid) };
	char stat[TASKS_STAT_SIZE];
	uint64_t pending = 0;

	tasks_read_first_stat(stat);
	if (*tasks_stat_value(stat, STAT_STATE) == 'Z') {
		census = take_census();
		process.status = (uint32_t)tasks_stat_number(stat, STAT_EXIT_CODE);
		process.has_ended = !census.program_threads;
		if (process.has_ended)
			return PROCESS_HAS_ENDED;
		if (census.program_threads == 1 && sandbox_inspect(census.first) &&
		    sandbox_has_own_filter())
			return PROCESS_NEEDS_LAST_THREAD;
	}
	if (now >= process.next_credentials) {
		process.next_credentials = now + CREDENTIALS_INTERVAL;
		sandbox_inspect(census.first);
		credentials_follow(census.first);
	}
	sys(rt_sigpending, &pending, SYS_SIGSET_SIZE);
	/* Different versions of libpsx use SIGSYS and SIGNALS_LIBC. */
	return is_called(SIGSYS, pending) || is_called(SIGNALS_LIBC, pending) ||
			       is_called(SIGNALS_BROADCAST, pending)
		       ? PROCESS_CALLS_ALL_THREADS
		       : PROCESS_RUNS;
}

enum process_state process_follow(uint64_t now)
{
	struct sys_file owner;

	activity_measure(now);
	/* The kernel keeps the owner of /proc/PID current, but not that of /proc/PID/task. */
	if (!service_tid() || sys_stat(tasks_directory(), "..", &owner))
		return PROCESS_RUNS;
	if (process.follower != service_tid() || owner.uid != process.uid ||
	    owner.gid != process.gid)
		process.next_inspection = process.next_credentials = 0;
	if (now < process.next_inspection || (process.next_inspection && activity_last()->is_still))
		return PROCESS_RUNS;
	process.follower = service_tid();
	process.uid = owner.uid;
	process.gid = owner.gid;
	process.next_inspection = now + INSPECTION_INTERVAL;
	return inspect(now);
}

void process_end_like_program(void)
{
	const int signal = (int)(process.status & WAIT_SIGNAL_MASK);
	const long pid = sys(getpid);

	if (!process.has_ended)
		return;
	/* Of two profilers, the later thread waits for the earlier one to finish its file. */
	for (int other; (other = take_census().other_agent);) {
		if (other > service_tid())
			return;
		sys_sleep(MS(10));
	}
	if (signal) {
		sys(rt_sigaction, signal, &(struct kernel_sigaction){ 0 }, NULL, SYS_SIGSET_SIZE);
		sys(tgkill, pid, service_tid(), signal);
		sys_restore_signals(~SYS_SIGNAL_BIT(signal));
	}
	/* The first process of a namespace survives its own signal. */
	sys(exit_group, signal ? 128 + signal : (int)(process.status >> 8));
}
