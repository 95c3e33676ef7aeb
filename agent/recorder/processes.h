/* The watched processes, with their threads and their code. */
#pragma once

#include "core/stack_looks.h"
#include "recorder/files.h"
#include "recorder/proc.h"

/* One executable mapping. */
struct code_mapping {
	uint64_t start, end, offset;
	struct mapped_file *file; /* The mapping holds a reference. */
	/* For identify.h, which may also cut the mapping down to the file's code. */
	bool is_identified, is_read, is_in_root;
	uint64_t stamp;   /* That of the file's facts, when the mapping was identified. */
	bool is_recorded; /* The journal has it, under the process's present number. */
};

struct thread {
	uint32_t tid;
	uint32_t inner_id; /* For lock_holder.c: its id in its own pid namespace, or 0. */
	char name[TASK_NAME_SIZE];
	/* For the source. The range is the mapping that sp was last found in. */
	bool has_ended, is_attached;
	uint64_t stack_start, stack_end;
	/* For stack_bounds.c: the mapping of its own stack, and the last other one of sp. */
	struct address_range {
		uint64_t start, end;
	} stack, other_stack;
	uint64_t next_search_us; /* Limits how often /proc is read for those. */
	bool was_searched;       /* A copy of its stack has been searched for its descriptor. */
};

struct process {
	uint32_t pid, parent;
	uint32_t flags; /* enum process_flag */
	char name[TASK_NAME_SIZE];
	struct code_mapping *mappings; /* In rising order. */
	size_t mapping_count;
	struct thread *threads;
	size_t thread_count;
	struct mapped_file *program; /* A reference, or null. */
	uint32_t index_serial;       /* For code_index.c. It becomes 0 when the mappings change. */
	char *root;                  /* Its root directory if that is a chroot, or else null. */
	bool knows_root;      /* `root` and PROCESS_OWN_MOUNTS were read, and not just inherited. */
	bool is_from_proc;    /* It was found in /proc, and no record of its fork has come since. */
	bool is_starting;     /* It has not been seen in user code since its exec. */
	bool is_unreadable;   /* We are not allowed to read its mappings. */
	bool has_lost_thread; /* For the source. */
	uint64_t ended_us;    /* When its last thread was found to have ended, or 0. */
	/* For recording.c. With `journal` at 0, the next sample begins a new process record. */
	uint32_t journal, number;
	unsigned word_size;
	bool has_new_name;
	/* For proc_waits.c: its CPU clock at the last look, the part of that which its threads do
	 * not explain, and its page faults when its mappings were read. */
	uint64_t polled_clock_us;
	int64_t unexplained_us;
	uint64_t mapped_faults;
	bool has_active_threads;
	/* For stack_watch.c. */
	struct watched_stack *stacks;
	size_t stack_count;
	struct look_schedule stack_polls;
	struct process *next;
};

/* Starts as zeros. */
struct processes {
	struct process *buckets[256];
	struct files files;
};

/* Null if it is not in the table. */
struct process *processes_find(struct processes *table, uint32_t pid);

/* Adds an empty process, in place of any with that pid. */
struct process *processes_add(struct processes *table, uint32_t pid);
void processes_remove(struct processes *table, struct process *process);

/* `visit` may remove the process that it is given. */
void processes_visit(struct processes *table, void (*visit)(struct process *process, void *arg),
		     void *arg);

/*
 * Adds or updates a process from /proc: its name, program and executable mappings. It notices an
 * exec of another program. Returns null if there is no such process, and leaves the table as it is.
 */
struct process *processes_read(struct processes *table, uint32_t pid);

/* Reads `root` and PROCESS_OWN_MOUNTS, if the process is still there. */
void process_read_root(struct process *process);

/* Adds a copy of `parent`, with its mappings and one thread. */
struct process *processes_fork(struct processes *table, const struct process *parent, uint32_t pid,
			       const char *name);

/* Drops its mappings and threads, and makes it a new process in the journal. */
void process_exec(struct processes *table, struct process *process);

/* Adds a mapping, in place of what it overlaps. It takes over the reference to the file. With no
 * file, it only removes. */
void process_map(struct processes *table, struct process *process, struct code_mapping mapping);

/* False also while its program has not been identified. */
bool process_runs_go(const struct process *process);

/* Null if no code is known there. The result lasts until the mappings change. */
struct code_mapping *process_mapping_at(const struct process *process, uint64_t address);

/* The last mapping that ends at or below the address, or null. */
struct code_mapping *process_mapping_below(const struct process *process, uint64_t address);

/* Adds the thread if it is new, with its name from /proc. The result lasts until one is added or
 * removed. */
struct thread *process_thread(struct process *process, uint32_t tid);
struct thread *process_find_thread(const struct process *process, uint32_t tid);
void process_remove_thread(struct process *process, uint32_t tid);

/* The first thread's name is also the process's. */
void process_name_thread(struct process *process, uint32_t tid, const char *name);

/* Once its first thread has ended, /proc shows a process's memory only under another thread. */
uint32_t process_live_thread(uint32_t pid);

/* Reads the memory of a live process, without stopping it. */
bool process_read(const struct process *process, uint64_t address, void *buffer, size_t size);
