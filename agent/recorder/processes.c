#include "recorder/processes.h"

#include "recorder/file_facts.h"
#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "shared/outside_records.h"

static struct process **link_to(struct processes *table, uint32_t pid)
{
	struct process **link = &table->buckets[pid % COUNT(table->buckets)];

	while (*link && (*link)->pid != pid)
		link = &(*link)->next;
	return link;
}

struct process *processes_find(struct processes *table, uint32_t pid)
{
	return *link_to(table, pid);
}

struct process *processes_add(struct processes *table, uint32_t pid)
{
	struct process *earlier = processes_find(table, pid), *process = allocate(sizeof(*process));

	if (earlier)
		processes_remove(table, earlier);
	process->pid = pid;
	return *link_to(table, pid) = process;
}

void processes_remove(struct processes *table, struct process *process)
{
	*link_to(table, process->pid) = process->next;
	process_exec(table, process);
	release(process->mappings);
	release(process->threads);
	release(process->stacks);
	release(process->root);
	release(process);
}

void processes_visit(struct processes *table, void (*visit)(struct process *process, void *arg),
		     void *arg)
{
	for (size_t i = 0; i < COUNT(table->buckets); i++) {
		for (struct process *process = table->buckets[i], *next; process; process = next) {
			next = process->next;
			visit(process, arg);
		}
	}
}

struct process *processes_fork(struct processes *table, const struct process *parent, uint32_t pid,
			       const char *name)
{
	struct process *child = processes_add(table, pid);

	child->parent = parent->pid;
	child->flags = parent->flags;
	child->is_unreadable = parent->is_unreadable;
	child->root = parent->root ? text_join(parent->root, NULL) : NULL;
	child->mapping_count = parent->mapping_count;
	child->mappings = allocate(parent->mapping_count * sizeof(*child->mappings));
	for (size_t i = 0; i < parent->mapping_count; i++) {
		child->mappings[i] = parent->mappings[i];
		child->mappings[i].file->references++;
	}
	if ((child->program = parent->program))
		child->program->references++;
	process_name_thread(child, pid, name);
	return child;
}

void process_exec(struct processes *table, struct process *process)
{
	for (size_t i = 0; i < process->mapping_count; i++)
		files_release(&table->files, process->mappings[i].file);
	files_release(&table->files, process->program);
	process->index_serial = 0;
	process->program = NULL;
	process->mapping_count = process->thread_count = process->stack_count = 0;
	process->flags &= ~(uint32_t)PROCESS_KERNEL_THREAD;
	process->knows_root = process->is_unreadable = false;
	process->journal = 0;
}

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const struct process *process, uint64_t address)
{
	size_t low = 0;

	for (size_t high = process->mapping_count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (process->mappings[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool process_runs_go(const struct process *process)
{
	return process->program && process->program->facts && process->program->facts->is_go;
}

struct code_mapping *process_mapping_at(const struct process *process, uint64_t address)
{
	const size_t index = first_after(process, address);

	return index < process->mapping_count && process->mappings[index].start <= address
		       ? &process->mappings[index]
		       : NULL;
}

struct code_mapping *process_mapping_below(const struct process *process, uint64_t address)
{
	const size_t index = first_after(process, address);

	return index ? &process->mappings[index - 1] : NULL;
}

/* The part of `whole` from `start` to `end`, with a reference of its own. */
static struct code_mapping part_of(struct code_mapping whole, uint64_t start, uint64_t end)
{
	whole.offset += start - whole.start;
	whole.start = start;
	whole.end = end;
	whole.is_recorded = false;
	whole.file->references++;
	return whole;
}

void process_map(struct processes *table, struct process *process, struct code_mapping mapping)
{
	struct code_mapping *all = process->mappings, pieces[3];
	const size_t first = first_after(process, mapping.start);
	size_t end = first, count = 0;

	while (end < process->mapping_count && all[end].start < mapping.end)
		end++;
	if (first < end && all[first].start < mapping.start)
		pieces[count++] = part_of(all[first], all[first].start, mapping.start);
	if (mapping.file)
		pieces[count++] = mapping;
	if (first < end && all[end - 1].end > mapping.end)
		pieces[count++] = part_of(all[end - 1], mapping.end, all[end - 1].end);
	for (size_t i = first; i < end; i++)
		files_release(&table->files, all[i].file);

	const size_t after = process->mapping_count - end;

	process->mappings = all = reallocate(all, process->mapping_count + 2, sizeof(*all));
	__builtin_memmove(all + first + count, all + end, after * sizeof(*all));
	__builtin_memcpy(all + first, pieces, count * sizeof(*all));
	process->mapping_count = first + count + after;
	process->index_serial = 0;
}

struct thread *process_find_thread(const struct process *process, uint32_t tid)
{
	for (size_t i = 0; i < process->thread_count; i++)
		if (process->threads[i].tid == tid)
			return &process->threads[i];
	return NULL;
}

static struct thread *add_thread(struct process *process, uint32_t tid)
{
	process->threads =
		reallocate(process->threads, process->thread_count + 1, sizeof(*process->threads));
	process->threads[process->thread_count] = (struct thread){ .tid = tid };
	return &process->threads[process->thread_count++];
}

struct thread *process_thread(struct process *process, uint32_t tid)
{
	struct thread *thread = process_find_thread(process, tid);
	struct task_stat stat;

	if (thread)
		return thread;
	thread = add_thread(process, tid);
	text_copy(thread->name, sizeof(thread->name),
		  proc_read_stat(process->pid, tid, &stat) ? stat.name : "", SIZE_MAX);
	return thread;
}

void process_remove_thread(struct process *process, uint32_t tid)
{
	struct thread *thread = process_find_thread(process, tid);

	if (thread)
		*thread = process->threads[--process->thread_count];
}

void process_name_thread(struct process *process, uint32_t tid, const char *name)
{
	char copy[TASK_NAME_SIZE] = ""; /* The name may be another thread's, which can move. */

	text_copy(copy, sizeof(copy), name, SIZE_MAX);

	struct thread *thread = process_find_thread(process, tid) ?: add_thread(process, tid);

	__builtin_memcpy(thread->name, copy, sizeof(copy));
	if (tid == process->pid && !text_equal(process->name, copy)) {
		__builtin_memcpy(process->name, copy, sizeof(copy));
		process->has_new_name = true;
	}
}
