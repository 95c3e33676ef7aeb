#include "recorder/lock_holder.h"

#include <asm/errno.h>

struct remote_view {
	struct process_view view;
	const struct process *process;
};

/* Unlike /proc, this call never reaches a device, which the address may be by now. A kernel
 * without it, or a first thread that has ended, leaves only /proc. */
static size_t read_remote(struct process_view *view, board_word address, void *out, size_t size)
{
	const struct process *process = ((struct remote_view *)view)->process;
	const uintptr_t here[2] = { (uintptr_t)out, size }, there[2] = { (uintptr_t)address, size };
	long got = *there == address ? sys(process_vm_readv, process->pid, here, 1, there, 1, 0)
				     : -ENOSYS;

	if (got == -ENOSYS || got == -ESRCH) {
		const int fd = proc_open("/proc/%u/mem", process_live_thread(process->pid));

		got = sys_pread(fd, out, size, address);
		sys(close, fd);
	}
	return got > 0 ? (size_t)got : 0;
}

static uint32_t inner_id_of(struct thread *thread)
{
	return thread->inner_id ?: (thread->inner_id = proc_inner_id(thread->tid));
}

static void add_thread(int tid, void *process)
{
	process_thread(process, (uint32_t)tid);
}

static struct thread *find_inner(struct process *process, uint32_t id, bool is_contained)
{
	if (!is_contained)
		return process_find_thread(process, id);
	for (size_t i = 0; i < process->thread_count; i++)
		if (inner_id_of(&process->threads[i]) == id)
			return &process->threads[i];
	return NULL;
}

static bool is_alive(uint32_t pid, uint32_t tid)
{
	struct task_stat stat;

	return proc_read_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

struct holder_record lock_holder_read(struct process *process, const struct futex_wait *futex,
				      unsigned word_size)
{
	struct remote_view remote = { { .word_size = word_size, .read = read_remote }, process };
	uint32_t owner;
	struct holder_record record = { .address = futex->address,
					.type = futex_read_owner(futex, &remote.view, &owner) };

	if (!owner)
		return record;

	const bool is_contained =
		inner_id_of(process_thread(process, process->pid)) != process->pid;
	const struct thread *thread = find_inner(process, owner, is_contained);

	if (!thread) {
		proc_visit_numbers(proc_open("/proc/%u/task", process->pid), add_thread, process);
		thread = find_inner(process, owner, is_contained);
	}
	if (thread) {
		record.tid = thread->tid;
		if (thread->has_ended && !is_alive(process->pid, thread->tid))
			record.flags = HOLDER_HAS_ENDED;
	} else if (!is_contained && !is_alive(owner, owner)) {
		record.tid = owner;
		record.flags = HOLDER_HAS_ENDED;
	} else if (!is_contained && futex_is_shared(futex)) {
		record.tid = owner;
	}
	return record;
}
