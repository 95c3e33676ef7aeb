#include "recorder/stack_watch.h"

#include "core/stack_facts.h"
#include "core/sys.h"
#include "core/text.h"
#include "recorder/stack_bounds.h"
#include "recorder/stack_survey.h"
#include "runtime/allocate.h"

/* A thread that libc has not made has no descriptor, however often it is looked for. */
#define MOST_SEARCHES 4
#define ABSENCES_TO_FORGET 4

struct watched_stack {
	uint32_t tid;
	uint8_t searches, absences;
	bool is_listed;
	struct stack_gauge gauge;
	struct look_schedule schedule;
	uint64_t last_sp;
	uint32_t written_journal; /* The journal that has its last record, */
	uint64_t written;         /* and the sum of that record's figures. */
};

/* The work on one process. Its mappings are read once at most, and only if they are needed. */
struct round {
	struct stack_watch *watch;
	struct process *process;
	bool is_last, has_memory;
	struct live_memory memory;
};

static struct watched_stack *stack_of(struct process *process, uint32_t tid, bool may_add)
{
	for (size_t i = 0; i < process->stack_count; i++)
		if (process->stacks[i].tid == tid)
			return &process->stacks[i];
	if (!may_add)
		return NULL;
	process->stacks =
		reallocate(process->stacks, process->stack_count + 1, sizeof(*process->stacks));
	process->stacks[process->stack_count] = (struct watched_stack){ .tid = tid };
	return &process->stacks[process->stack_count++];
}

static void write_changes(const struct round *round, struct watched_stack *stack, bool is_fresh)
{
	const struct process *process = round->process;
	const struct stack_record record =
		survey_record(&stack->gauge, process, stack->tid, is_fresh);
	const uint64_t sum = record.flags + record.size + record.touched;
	const bool is_new = stack->written_journal != process->journal;
	struct task_stat stat;

	if (!stack->gauge.kind || (!is_new && stack->written == sum))
		return;
	if (is_new && !stack->last_sp && proc_read_stat(process->pid, stack->tid, &stat)) {
		uint8_t payload[2 * WIRE_MAX_VARINT + TASK_NAME_SIZE];

		journal_write(round->watch->writer, RECORD_THREAD, process->number, payload,
			      wire_put_bytes(wire_put(payload, stack->tid), stat.name,
					     text_length(stat.name)));
	}
	survey_write(round->watch->writer, process, &record);
	stack->written_journal = process->journal;
	stack->written = sum;
}

static void find_bounds(struct round *round, struct watched_stack *stack, uint64_t sp)
{
	const bool may_search = sp && !stack->gauge.kind && stack->searches < MOST_SEARCHES;

	if (!may_search && stack->tid != round->process->pid)
		return;
	if (!round->has_memory)
		live_memory_open(&round->memory, stack->tid);
	round->has_memory = true;
	stack->searches += may_search;
	survey_bounds(&stack->gauge, &round->memory, round->process, stack->tid,
		      may_search ? sp : 0);
}

static void look(struct round *round, struct watched_stack *stack)
{
	const int task = proc_open_task(round->process->pid, stack->tid);
	struct blocked_call call;

	if (task < 0)
		return;

	const uint64_t sp = stack_facts_call(task, &call) ? call.sp : stack->last_sp;

	sys(close, task);
	find_bounds(round, stack, sp);
	stack_gauge_see(&stack->gauge, sp);
	write_changes(round, stack,
		      survey_pages(&stack->gauge, round->process, stack->tid) && round->is_last);
}

static bool is_due(struct stack_watch *watch, struct look_schedule *schedule, uint64_t size)
{
	const uint64_t now = sys_now();

	return look_budget_allows(&watch->budget, now) &&
	       look_take(schedule, &watch->budget, now, (size_t)size, watch->is_seldom);
}

static void end_round(struct round *round)
{
	if (round->has_memory)
		live_memory_close(&round->memory);
}

void stack_watch_see(struct stack_watch *watch, const struct taken_sample *sample)
{
	struct round round = { .watch = watch, .process = sample->process };
	struct watched_stack *stack = stack_of(sample->process, sample->tid, true);
	struct stack_gauge *gauge = &stack->gauge;
	const uint64_t lowest = gauge->lowest_sp;

	/* A sample arrives late, when a short thread may have ended. */
	if (!stack->last_sp && !gauge->kind && sample->tid != sample->process->pid)
		stack_bounds_search_copy(gauge, sample);
	stack->last_sp = sample->user.snapshot.sp;
	stack->schedule.has_run = sample->process->stack_polls.has_run = true;
	stack_gauge_see(gauge, stack->last_sp);
	if (sample->time_us >= stack->schedule.next_us &&
	    is_due(watch, &stack->schedule, gauge->top - gauge->bottom))
		look(&round, stack);
	if (gauge->lowest_sp != lowest || stack->written_journal != sample->process->journal)
		write_changes(&round, stack, false);
	end_round(&round);
}

static void visit_thread(int tid, void *arg)
{
	struct round *round = arg;
	const bool wants_all = round->is_last || !round->watch->is_whole_board;
	struct watched_stack *stack = stack_of(round->process, (uint32_t)tid, wants_all);

	if (!stack)
		return;
	stack->is_listed = true;
	if (round->is_last ||
	    is_due(round->watch, &stack->schedule, stack->gauge.top - stack->gauge.bottom))
		look(round, stack);
	else if (stack->written_journal != round->process->journal)
		write_changes(round, stack, false);
}

static void visit_threads(struct round round)
{
	struct process *process = round.process;
	size_t kept = 0;

	proc_visit_numbers(proc_open("/proc/%u/task", process->pid), visit_thread, &round);
	end_round(&round);
	/* Samples of a thread that has just ended may still be on their way. */
	for (size_t i = 0; i < process->stack_count; i++) {
		struct watched_stack stack = process->stacks[i];

		stack.absences = stack.is_listed ? 0 : stack.absences + 1;
		stack.is_listed = false;
		if (stack.absences < ABSENCES_TO_FORGET)
			process->stacks[kept++] = stack;
	}
	process->stack_count = kept;
}

void stack_watch_poll(struct stack_watch *watch, struct process *process)
{
	if (is_due(watch, &process->stack_polls, 0))
		visit_threads((struct round){ .watch = watch, .process = process });
}

void stack_watch_finish(struct stack_watch *watch, struct process *process)
{
	visit_threads((struct round){ .watch = watch, .process = process, .is_last = true });
}
