#include "recorder/ptrace_status.h"

#include <asm/errno.h>

#include "core/text.h"
#include "recorder/proc.h"

static uint64_t next_number(const char **at, unsigned base)
{
	*at += **at == '\t' || **at == ' ';
	return text_parse_wide(at, base);
}

static void read_line(char *line, void *arg)
{
	struct task_status *status = arg;
	const char *at;

	if ((at = text_after(line, "State:\t"))) {
		status->state = *at;
	} else if ((at = text_after(line, "TracerPid:"))) {
		status->tracer = (uint32_t)next_number(&at, 10);
	} else if ((at = text_after(line, "Uid:"))) {
		status->real_uid = (uint32_t)next_number(&at, 10);
		status->effective_uid = (uint32_t)next_number(&at, 10);
	} else if ((at = text_after(line, "Gid:"))) {
		status->real_gid = (uint32_t)next_number(&at, 10);
		status->effective_gid = (uint32_t)next_number(&at, 10);
	} else if ((at = text_after(line, "SigPnd:")) || (at = text_after(line, "ShdPnd:"))) {
		status->pending_signals |= next_number(&at, 16);
	} else if ((at = text_after(line, "SigBlk:"))) {
		status->blocked_signals = next_number(&at, 16);
	} else if ((at = text_after(line, "SigCgt:"))) {
		status->caught_signals = next_number(&at, 16);
	} else if ((at = text_after(line, "CapEff:"))) {
		status->capabilities = next_number(&at, 16);
	} else if ((at = text_after(line, "voluntary_ctxt_switches:"))) {
		status->sleeps = (uint32_t)next_number(&at, 10);
	} else if ((at = text_after(line, "nonvoluntary_ctxt_switches:"))) {
		status->preemptions = (uint32_t)next_number(&at, 10);
	}
}

bool task_status_read(uint32_t tid, struct task_status *status)
{
	*status = (struct task_status){ 0 };
	return proc_visit_lines(proc_open("/proc/%u/status", tid), read_line, status) &&
	       status->state;
}

bool task_schedule_read(uint32_t pid, uint32_t tid, struct task_schedule *schedule)
{
	char text[80];
	const char *at = text;

	if (proc_read(text, sizeof(text), "/proc/%u/task/%u/schedstat", pid, tid) <= 0)
		return false;
	schedule->running_us = next_number(&at, 10) / 1000;
	schedule->waiting_us = next_number(&at, 10) / 1000;
	schedule->turns = (uint32_t)next_number(&at, 10);
	return true;
}

bool task_has_schedule(void)
{
	const uint32_t self = (uint32_t)sys(getpid);
	struct task_schedule schedule;

	return task_schedule_read(self, self, &schedule) && schedule.turns;
}

uint64_t task_process_time(uint32_t pid)
{
	return sys_clock((int)(~pid << 3 | CPU_CLOCK_EXACT));
}

/* The auxiliary vector begins with a small number and its value, which is never 0. */
long task_word_size(uint32_t tid)
{
	uint32_t words[3] = { 0 };
	const long length = proc_read((char *)words, sizeof(words), "/proc/%u/auxv", tid);

	if (length < 0 || !(words[0] | words[1]))
		return length < 0 ? length : -ESRCH;
	return words[0] && words[1] ? 4 : 8;
}
