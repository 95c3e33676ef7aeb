#include "recorder/perf_tracker.h"

#include <asm/errno.h>

#include "recorder/perf_refusals.h"
#include "recorder/targets.h"
#include "runtime/messages.h"
#include "runtime/strings.h"

/* Samples of a process still come after its exit's record, while the kernel tears it down. */
#define LINGER_US MS(300)
#define ATTACH_ROUNDS 8
#define ARM_VECTORS 0xffff0000u

struct attaching {
	struct perf_tracker *tracker;
	uint32_t pid;
	bool has_new_thread;
	long result;
};

static struct processes *table_of(const struct perf_tracker *tracker)
{
	return &tracker->recording->processes;
}

static void attach_thread(int tid, void *arg)
{
	struct attaching *attaching = arg;
	struct perf_tracker *tracker = attaching->tracker;

	/* A thread that has inherited the events must not get them twice. */
	tracker->drain(tracker);

	struct process *process = processes_find(table_of(tracker), attaching->pid);

	if (attaching->result || !process || process_thread(process, (uint32_t)tid)->is_attached)
		return;

	const long result = perf_events_attach(tracker->events, tid);

	process_thread(process, (uint32_t)tid)->is_attached = true;
	attaching->has_new_thread = true;
	attaching->result = result == -ESRCH ? 0 : result;
}

/* Threads that are made meanwhile by one that has no events yet need another round. */
static long attach_process(struct perf_tracker *tracker, uint32_t pid)
{
	struct attaching attaching = { tracker, pid, true, 0 };

	for (int round = 0; attaching.has_new_thread && round < ATTACH_ROUNDS; round++) {
		attaching.has_new_thread = false;
		proc_visit_numbers(proc_open("/proc/%u/task", pid), attach_thread, &attaching);
	}
	return attaching.result;
}

/* The records that come meanwhile are replayed over what /proc says, which leads to the same. */
static void read_process(int pid, void *arg)
{
	struct perf_tracker *tracker = arg;
	struct process *process = processes_read(table_of(tracker), (uint32_t)pid);

	if (process)
		process->has_lost_thread = true; /* The next sweep notices a zombie. */
}

static void read_and_drain(int pid, void *arg)
{
	struct perf_tracker *tracker = arg;

	read_process(pid, tracker);
	tracker->drain(tracker);
}

bool perf_tracker_begin(struct perf_tracker *tracker)
{
	const struct recorder_settings *settings = tracker->recording->settings;
	const bool is_per_core = tracker->events->is_per_core;
	long result = is_per_core ? perf_events_attach(tracker->events, PERF_ALL_THREADS) : 0;
	struct task_stat own;

	tracker->is_filtering = is_per_core && settings->pid_count;
	tracker->own_pid = (uint32_t)sys(getpid);
	tracker->awaited_pid = settings->child;
	if (proc_read_stat(tracker->own_pid, tracker->own_pid, &own))
		tracker->start_ticks = own.start_ticks;
	if (result) {
		perf_refuse_counter(result, settings, &tracker->events->sampling);
		return false;
	}
	if (!settings->pid_count)
		proc_visit_numbers(proc_open("/proc"), read_and_drain, tracker);
	for (size_t i = 0; i < settings->pid_count; i++) {
		const uint32_t pid = settings->pids[i];

		if (!is_per_core && processes_read(table_of(tracker), pid) &&
		    (result = attach_process(tracker, pid))) {
			perf_refuse_process(result, pid);
			return false;
		}
		read_and_drain((int)pid, tracker);
	}
	return true;
}

static void take_fork(struct perf_tracker *tracker, const struct perf_task *record)
{
	struct processes *table = table_of(tracker);
	struct process *parent = processes_find(table, record->ppid);
	struct process *child = processes_find(table, record->pid);
	const bool is_thread = record->pid == record->ppid;

	if (!record->pid) /* It is outside our pid namespace. */
		return;
	if (!is_thread && child && child->is_from_proc && !child->ended_us &&
	    child->parent == record->ppid) {
		child->is_from_proc = false; /* It was read just after this fork. */
		return;
	}
	if (!parent || !record->ppid) {
		if (child && !is_thread)
			processes_remove(table, child);
		return;
	}

	const char *name = process_thread(parent, record->ptid)->name;

	if (is_thread)
		process_name_thread(child = parent, record->tid, name);
	else
		child = processes_fork(table, parent, record->pid, name);

	struct thread *thread = process_thread(child, record->tid);

	thread->is_attached = true;
	thread->has_ended = false;
}

static void take_exit(struct process *process, const struct perf_task *record)
{
	if (!process_find_thread(process, record->tid))
		process_name_thread(process, record->tid, "");
	process_thread(process, record->tid)->has_ended = true;
	process->has_lost_thread = true;
}

/* 32-bit ARM's page of helper functions is in every process, and no record tells of it. */
static void take_exec(struct processes *table, struct process *process)
{
	const struct code_mapping *found = process_mapping_at(process, ARM_VECTORS);
	struct code_mapping vectors = { 0 };

	if (found && text_equal(found->file->path, "[vectors]")) {
		vectors = *found;
		vectors.file->references++;
	}
	process_exec(table, process);
	process->is_starting = true;
	if (vectors.file)
		process_map(table, process, vectors);
}

static void take_comm(struct perf_tracker *tracker, struct process *process,
		      const struct perf_comm *record, bool is_exec)
{
	if (is_exec) {
		take_exec(table_of(tracker), process);
		if (process->pid == tracker->awaited_pid)
			tracker->awaited_pid = 0;
	}
	process_name_thread(process, record->tid, record->name);
	process_thread(process, record->tid)->is_attached |= is_exec;
}

static void take_mapping(struct perf_tracker *tracker, struct process *process,
			 const struct perf_mmap2 *record, uint16_t misc)
{
	/* Some kernels leave this flag set from another tool's record. */
	const bool has_build_id =
		misc & PERF_RECORD_MISC_MMAP_BUILD_ID && tracker->events->tracking.build_id;
	/* Names such as //anon and //toolong are the kernel's own. */
	const char *path = text_after(record->path, "//") ? "" : record->path;
	struct file_key key = { 0 };

	if (!has_build_id) {
		key.device = proc_device(record->major, record->minor);
		key.inode = record->inode;
	} else if (record->build_id_size <= KERNEL_BUILD_ID_SIZE) {
		key.build_id_size = record->build_id_size;
		__builtin_memcpy(key.build_id, record->build_id, key.build_id_size);
	}

	struct mapped_file *file = files_acquire(&table_of(tracker)->files, &key, path);

	process->knows_root = false; /* It may have called chroot since. */
	/* exec maps the program before its loader. */
	if (process->is_starting && !process->program && *path == '/') {
		process->program = file;
		file->references++;
	}
	process_map(table_of(tracker), process,
		    (struct code_mapping){ .start = record->start,
					   .end = record->start + record->size,
					   .offset = *path == '/' ? record->offset : 0,
					   .file = file });
}

void perf_tracker_take(struct perf_tracker *tracker, const struct perf_ring *ring)
{
	const struct perf_event_header *header = &ring->header;
	const size_t size = header->size - sizeof(*header);
	union {
		struct perf_task task;
		struct perf_comm comm;
		struct perf_mmap2 mapping;
		char bytes[SYS_PATH_MAX + 256];
	} record;

	if (size >= sizeof(record) || header->type == PERF_RECORD_LOST)
		return;
	perf_ring_copy(ring, sizeof(*header), &record, size);
	record.bytes[size] = '\0';

	/* Each of them begins with the pid. */
	struct process *process =
		record.task.pid ? processes_find(table_of(tracker), record.task.pid) : NULL;

	if (header->type == PERF_RECORD_FORK)
		take_fork(tracker, &record.task);
	else if (process && header->type == PERF_RECORD_EXIT)
		take_exit(process, &record.task);
	else if (process && header->type == PERF_RECORD_COMM)
		take_comm(tracker, process, &record.comm,
			  header->misc & PERF_RECORD_MISC_COMM_EXEC);
	else if (process && header->type == PERF_RECORD_MMAP2)
		take_mapping(tracker, process, &record.mapping, header->misc);
}

/* What it has mapped, and even which program it runs, is no longer known. */
static void read_afresh(struct process *process, void *arg)
{
	struct perf_tracker *tracker = arg;

	if (!process->pid || process->pid > INT32_MAX || process->flags & PROCESS_KERNEL_THREAD)
		return;
	if (target_is_alive(process->pid))
		read_process((int)process->pid, tracker);
	else
		processes_remove(table_of(tracker), process);
}

static void read_if_missed(int pid, void *arg)
{
	struct perf_tracker *tracker = arg;
	struct task_stat stat;

	if (!processes_find(table_of(tracker), (uint32_t)pid) &&
	    (uint32_t)pid != tracker->own_pid &&
	    proc_read_stat((uint32_t)pid, (uint32_t)pid, &stat) && stat.parent &&
	    stat.start_ticks >= tracker->start_ticks &&
	    processes_find(table_of(tracker), stat.parent))
		read_process(pid, tracker);
}

void perf_tracker_recover(struct perf_tracker *tracker)
{
	tracker->awaited_pid = 0;
	processes_visit(table_of(tracker), read_afresh, tracker);
	proc_visit_numbers(proc_open("/proc"), read_if_missed, tracker);
}

struct process *perf_tracker_process(struct perf_tracker *tracker, uint32_t pid)
{
	struct processes *table = table_of(tracker);
	struct process *process = processes_find(table, pid);

	if (process || tracker->is_filtering)
		return process;
	if (!pid || pid > INT32_MAX || !(process = processes_read(table, pid))) {
		process = processes_add(table, pid);
		process->flags = pid ? 0 : PROCESS_INTERRUPTS;
		/* The kernel gives -1 for a task that has already given up its pid. */
		process_name_thread(process, pid,
				    !pid              ? "[interrupts]"
				    : pid > INT32_MAX ? "[exiting]"
						      : "[unknown]");
	}
	process->has_lost_thread = pid && pid <= INT32_MAX;
	return process;
}

/* The kernel takes a thread's own events away when it runs a setuid program, as if it had ended. */
static bool has_shed_events(const struct perf_tracker *tracker, const struct process *process)
{
	const struct thread *first = process_find_thread(process, process->pid);
	struct task_stat stat;

	return !tracker->events->is_per_core && first && first->has_ended &&
	       proc_read_stat(process->pid, process->pid, &stat) && !stat.is_exiting;
}

struct sweep {
	struct perf_tracker *tracker;
	uint64_t now;
	uint32_t shed_pid;
	bool has_process;
};

static void sweep_process(struct process *process, void *arg)
{
	struct sweep *sweep = arg;

	if (process->ended_us) {
		if (sweep->now - process->ended_us > LINGER_US)
			processes_remove(table_of(sweep->tracker), process);
		return;
	}
	if (process->has_lost_thread && !target_is_alive(process->pid)) {
		process->ended_us = sweep->now;
		return;
	}
	sweep->has_process = true;
	if (!process->has_lost_thread)
		return;
	if (has_shed_events(sweep->tracker, process))
		sweep->shed_pid = process->pid;
	process->has_lost_thread = false;
	/* The record comes before a thread has gone, and the last one's going ends the process. */
	for (size_t i = process->thread_count; i--;) {
		const struct thread *thread = &process->threads[i];

		if (thread->has_ended && thread->tid != process->pid &&
		    !proc_read_stat(process->pid, thread->tid, &(struct task_stat){ 0 }))
			process_remove_thread(process, thread->tid);
		else
			process->has_lost_thread |= thread->has_ended;
	}
}

static void attach_again(struct perf_tracker *tracker, uint32_t pid)
{
	struct processes *table = table_of(tracker);

	/* If another thread has taken over the pid by an ordinary exec, its record is waiting. */
	tracker->drain(tracker);

	struct process *process = processes_find(table, pid);

	if (!process || !has_shed_events(tracker, process))
		return;
	process_exec(table, process);
	if (pid == tracker->awaited_pid)
		tracker->awaited_pid = 0;
	processes_read(table, pid);
	if (!attach_process(tracker, pid)) {
		read_and_drain((int)pid, tracker);
		return;
	}
	tracker->recording->totals.notes |= OUTSIDE_NOT_FOLLOWED;
	say("process %u has run a program with other privileges, and is no longer sampled. Run "
	    "crossprof-agent as root to follow it.",
	    pid);
	if ((process = processes_find(table, pid)))
		processes_remove(table, process);
}

bool perf_tracker_sweep(struct perf_tracker *tracker)
{
	struct sweep sweep = { .tracker = tracker, .now = sys_now() };

	processes_visit(table_of(tracker), sweep_process, &sweep);
	if (sweep.shed_pid)
		attach_again(tracker, sweep.shed_pid);
	return sweep.has_process;
}
