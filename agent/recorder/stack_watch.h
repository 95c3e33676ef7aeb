/* Follows how much of its stack each thread uses during a recording. Each process that is given to
 * these functions must have its number in the present journal. */
#pragma once

#include "core/stack_looks.h"
#include "recorder/recording.h"

struct stack_watch {
	struct journal_writer *writer;
	bool is_whole_board; /* There, a thread gets looks only once it has a sample. */
	bool is_seldom;      /* Threads get fewer looks, as the recording has other costs. */
	struct look_budget budget;
};

/* For each sample that has a user stack, once it is in the journal. */
void stack_watch_see(struct stack_watch *watch, const struct taken_sample *sample);

/* Looks at the threads that are due, with or without samples, and forgets those that have ended. */
void stack_watch_poll(struct stack_watch *watch, struct process *process);

/* Takes the last look at each live thread. */
void stack_watch_finish(struct stack_watch *watch, struct process *process);
