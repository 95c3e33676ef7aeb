/* One look at one thread through /proc, and the sharing out of its time since the last. */
#pragma once

#include "recorder/proc_waits.h"
#include "recorder/ptrace_status.h"

struct polled_thread {
	struct waiter waiter;
	/* Its counters at `settled_us`, up to which its time has been shared out. */
	struct task_schedule schedule;
	uint32_t sleeps, preemptions;
	uint64_t settled_us;
	/* The counters lag while a thread is runnable. This is the error that will cancel. */
	int64_t carried_us;
	bool is_quiet; /* The last look found it in the same wait. */
	bool is_listed;
};

struct look {
	struct proc_waits *waits;
	struct process *process;
	uint64_t now_us;
	uint64_t explained_us; /* The CPU time that the threads have used since their last look. */
};

/* `arg` is a struct look. It adds a thread that is new, and removes one that has gone. */
void polled_thread_look(int number, void *arg);

/* It has ended since the last look, and a wait is taken to have gone on for half that time. */
void polled_thread_remove(struct proc_waits *waits, struct waiter *waiter);

/* `arg` is the struct proc_waits. It serves as `is_out_of_date` of struct lock_watch. */
bool polled_thread_has_left_wait(void *arg, uint32_t tid);
