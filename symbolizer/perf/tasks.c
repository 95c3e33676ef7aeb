#include "perf/tasks.h"

#include <string.h>

#include "base/text.h"

#define IDLE_NAME "swapper"

static struct perf_process *find(const struct perf_tasks *tasks, uint32_t pid)
{
	return map_get(&tasks->processes, pid, 0).pointer;
}

static void drop_code(struct perf_tasks *tasks, struct perf_process *process)
{
	tasks->mappings -= process->code.list.count;
	RELEASE(process->code.list);
	process->code = (struct perf_code_map){ 0 };
	space_deinit(&process->space);
	process->is_sampled = false;
}

static void drop_process(struct perf_tasks *tasks, uint32_t pid)
{
	struct perf_process *process = find(tasks, pid);

	if (!process)
		return;
	drop_code(tasks, process);
	free(process);
	map_slot(&tasks->processes, pid, 0)->pointer = NULL;
}

void perf_tasks_deinit(struct perf_tasks *tasks)
{
	EACH (pid, tasks->pids)
		drop_process(tasks, *pid);
	RELEASE(tasks->pids);
	map_deinit(&tasks->processes);
	map_deinit(&tasks->threads);
}

struct perf_process *perf_tasks_process(struct perf_tasks *tasks, uint32_t pid)
{
	bool is_new;
	union map_value *slot = map_insert(&tasks->processes, pid, 0, &is_new);

	if (is_new)
		*PUSH(tasks->pids) = pid;
	if (!slot->pointer) {
		struct perf_process *process = slot->pointer = allocate(1, sizeof(*process));

		*process = (struct perf_process){ .pid = pid };
	}
	return slot->pointer;
}

static void name_thread(struct perf_tasks *tasks, uint32_t tid, const char *name)
{
	map_slot(&tasks->threads, tid, 0)->pointer = (void *)name;
}

const char *perf_tasks_thread_name(struct perf_tasks *tasks, uint32_t tid)
{
	struct pool *pool = &tasks->profile->pool;
	const char *name = map_get(&tasks->threads, tid, 0).pointer;

	if (!name) {
		name = tid ? pool_format(pool, ":%d", (int32_t)tid) : IDLE_NAME;
		name_thread(tasks, tid, name = pool_intern(pool, name));
	}
	return name;
}

/* Returns false if that many more would be too many. */
static bool has_room(struct perf_tasks *tasks, size_t more)
{
	const bool fits = tasks->mappings + more <= PERF_MAX_MAPPINGS;

	tasks->has_too_many_mappings |= !fits;
	return fits;
}

static void take_fork(struct perf_tasks *tasks, const struct perf_task *task, bool is_made_up)
{
	/* perf makes up forks for the tasks that it finds, and then lists their names and code. */
	name_thread(tasks, task->tid,
		    is_made_up ? NULL : map_get(&tasks->threads, task->parent_tid, 0).pointer);
	if (task->pid != task->tid || task->pid == task->parent_pid) {
		perf_tasks_process(tasks, task->pid)->other_threads++;
		return;
	}
	drop_process(tasks, task->pid);

	struct perf_process *child = perf_tasks_process(tasks, task->pid);
	const struct perf_process *parent = find(tasks, task->parent_pid);

	child->parent = task->parent_pid;
	if (parent && !is_made_up && has_room(tasks, parent->code.list.count))
		child->code = perf_code_map_copy(&parent->code);
	tasks->mappings += child->code.list.count;
}

static bool has_ended(const struct perf_process *process)
{
	return process->has_lost_first_thread && !process->other_threads;
}

static void take_exit(struct perf_tasks *tasks, const struct perf_task *task)
{
	struct perf_process *process = find(tasks, task->pid);

	if (!process || has_ended(process))
		return;
	if (task->tid == task->pid)
		process->has_lost_first_thread = true;
	else if (process->other_threads)
		process->other_threads--;
	if (!has_ended(process))
		return;

	uint32_t *slot = &tasks->ended[tasks->ended_count++ % PERF_KEPT_ENDED];
	const struct perf_process *oldest = find(tasks, *slot);

	if (tasks->ended_count > PERF_KEPT_ENDED && oldest && has_ended(oldest))
		drop_process(tasks, *slot);
	*slot = task->pid;
}

static void take_name(struct perf_tasks *tasks, const struct perf_task *task, bool is_exec)
{
	struct perf_process *process = perf_tasks_process(tasks, task->pid);

	name_thread(tasks, task->tid,
		    pool_intern_bytes(&tasks->profile->pool, task->name,
				      strnlen(task->name, JOURNAL_MAX_NAME)));
	if (!is_exec)
		return;
	drop_code(tasks, process);
	process->other_threads = 0;
	process->has_lost_first_thread = false;
	process->is_starting = true;
	process->starting_pc = 0;
}

void perf_tasks_take(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct perf_task task;

	if (!perf_task_decode(record, &task))
		return;
	/* An older perf does not mark the forks that it makes up, but gives them no time. */
	if (record->type == PERF_FORK)
		take_fork(tasks, &task, record->misc & PERF_FORK_IS_MADE_UP || !task.time);
	else if (record->type == PERF_EXIT)
		take_exit(tasks, &task);
	else
		take_name(tasks, &task, record->misc & PERF_COMM_IS_EXEC);
}

void perf_tasks_map(struct perf_tasks *tasks, const struct perf_mmap *mmap)
{
	struct pool *pool = tasks->build_ids->pool;
	struct perf_process *process = perf_tasks_process(tasks, mmap->pid);
	const bool is_anonymous = starts_with(mmap->path, "//");
	struct perf_code code = { .start = mmap->start,
				  .end = mmap->end,
				  .offset = mmap->offset,
				  .inode = mmap->inode,
				  .path = pool_intern(pool, is_anonymous ? "" : mmap->path),
				  .build_id = mmap->build_id };
	const size_t before = process->code.list.count;

	if (code.start == code.end)
		return;
	tasks->build_ids->count += code.build_id.size != 0;
	if (code.build_id.size)
		code.build_id.data =
			pool_intern_bytes(pool, code.build_id.data, code.build_id.size);
	else if (perf_path_is_file(code.path))
		code.build_id = perf_build_id_of(tasks->build_ids, code.path, code.inode);
	/* Only the new program itself maps anything after the kernel's pages. */
	if (process->code.has_kernel_pages && perf_path_is_file(code.path))
		process->is_starting = false;

	const bool fits =
		has_room(tasks, 2) && perf_code_map_add(&process->code, code, process->is_starting);

	tasks->mappings += process->code.list.count - before;
	/* With no room, what is known would go stale, and no name is better than a wrong one. */
	if (!fits) {
		tasks->has_too_many_mappings = true;
		drop_code(tasks, process);
	}
}
