/* The functions of processes.h that look at a live process through /proc. */
#include <asm/errno.h>

#include "recorder/processes.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "shared/outside_records.h"

struct maps_reading {
	struct processes *table;
	struct process *process;
	const char *program;
	uint64_t last_end; /* All below this is up to date. */
};

static void unmap(struct maps_reading *reading, uint64_t end)
{
	const struct process *process = reading->process;

	for (size_t i = 0; i < process->mapping_count && process->mappings[i].start < end; i++) {
		if (process->mappings[i].end > reading->last_end) {
			process_map(
				reading->table, reading->process,
				(struct code_mapping){ .start = reading->last_end, .end = end });
			return;
		}
	}
}

static void take_line(char *line, void *arg)
{
	struct maps_reading *reading = arg;
	struct process *process = reading->process;
	struct files *files = &reading->table->files;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);
	if (!listed.is_executable || listed.start < reading->last_end)
		return;

	const struct code_mapping *known = process_mapping_at(process, listed.start);
	struct mapped_file *file = files_acquire(
		files, &(struct file_key){ .device = listed.device, .inode = listed.inode },
		listed.path);

	if (!process->program && *listed.path && text_equal(listed.path, reading->program)) {
		process->program = file;
		file->references++;
	}
	/* An identified mapping may have been cut down to the code. */
	if (known && known->file == file && known->start == listed.start &&
	    known->offset == listed.offset &&
	    (known->end == listed.end || (known->is_read && known->end < listed.end))) {
		const uint64_t end = known->end;

		files_release(files, file);
		unmap(reading, listed.start);
		reading->last_end = end;
		return;
	}
	unmap(reading, listed.start);
	process_map(reading->table, process,
		    (struct code_mapping){ .start = listed.start,
					   .end = listed.end,
					   .offset = listed.offset,
					   .file = file });
	reading->last_end = listed.end;
}

static void choose_live_thread(int tid, void *arg)
{
	*(uint32_t *)arg = (uint32_t)tid;
}

uint32_t process_live_thread(uint32_t pid)
{
	struct task_stat stat;
	uint32_t tid = pid;

	if (proc_read_stat(pid, pid, &stat) && stat.state == 'Z')
		proc_visit_numbers(proc_open("/proc/%u/task", pid), choose_live_thread, &tid);
	return tid;
}

static void read_link_of(uint32_t tid, const char *name, char *link, size_t size)
{
	char path[48];

	text_format(path, sizeof(path), "/proc/%u/%s", tid, name);
	sys_read_link(path, link, size);
}

/* A program's path gains " (deleted)" when the file is replaced. */
static bool is_same_program(const char *earlier, const char *now)
{
	const char *rest = text_after(now, earlier);

	return rest && (!*rest || text_equal(rest, DELETED_SUFFIX));
}

struct process *processes_read(struct processes *table, uint32_t pid)
{
	struct process *process = processes_find(table, pid);
	char program[SYS_PATH_MAX];
	struct task_stat stat;

	if (!proc_read_stat(pid, pid, &stat))
		return NULL;

	const uint32_t tid = stat.state == 'Z' ? process_live_thread(pid) : pid;

	if (!process) {
		process = processes_add(table, pid);
		process->is_from_proc = true;
	}
	read_link_of(tid, "exe", program, sizeof(program));
	if (process->program && *program && !is_same_program(process->program->path, program))
		process_exec(table, process);
	process->parent = stat.parent;
	/* /proc adds a worker's present queue, which is cut short and soon out of date. */
	if (stat.is_kernel_thread && text_after(stat.name, "kworker/"))
		for (char *at = stat.name + sizeof("kworker/R"); *at; at++)
			if (*at == '-' || *at == '+')
				*at = '\0';
	process_name_thread(process, pid, stat.name);
	if (stat.is_kernel_thread) {
		process->flags = PROCESS_KERNEL_THREAD;
		return process;
	}

	struct maps_reading reading = { table, process, program, 0 };
	const int maps = proc_open("/proc/%u/maps", tid);

	process->is_unreadable = maps == -EACCES || maps == -EPERM;
	if (proc_visit_lines(maps, take_line, &reading) && reading.last_end)
		unmap(&reading, UINT64_MAX);
	/* Its children may end before their own root can be read. */
	process_read_root(process);
	return process;
}

void process_read_root(struct process *process)
{
	char root[SYS_PATH_MAX], mounts[48], own_mounts[48];

	if (process->knows_root)
		return;
	process->knows_root = true;

	uint32_t tid = process->pid;

	read_link_of(tid, "root", root, sizeof(root));
	if (!*root)
		read_link_of(tid = process_live_thread(tid), "root", root, sizeof(root));
	if (!*root)
		return;
	read_link_of(tid, "ns/mnt", mounts, sizeof(mounts));
	sys_read_link("/proc/self/ns/mnt", own_mounts, sizeof(own_mounts));
	release(process->root);
	process->root = root[1] ? text_join(root, NULL) : NULL;
	process->flags &= ~(uint32_t)PROCESS_OWN_MOUNTS;
	if (*mounts && !text_equal(mounts, own_mounts))
		process->flags |= PROCESS_OWN_MOUNTS;
}

bool process_read(const struct process *process, uint64_t address, void *buffer, size_t size)
{
	const int fd = proc_open("/proc/%u/mem", process->pid);
	const bool is_whole = fd >= 0 && sys_pread(fd, buffer, size, address) == (long)size;

	if (fd >= 0)
		sys(close, fd);
	return is_whole;
}
