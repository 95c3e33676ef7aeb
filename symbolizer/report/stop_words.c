#include "report/stop_words.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "profile/naming.h"
#include "report/accesses.h"
#include "report/last_calls.h"
#include "report/signals.h"
#include "report/threads.h"
#include "report/trace_ends.h"
#include "report/trace_print.h"

/* No program is linked below this address, on any of our processors. */
#define NEAR_NULL 0x8000
#define CALL_PREFIX "[syscall "

const char *stop_time_text(const struct stop *stop, struct pool *pool)
{
	const time_t time = (time_t)stop_time(stop);
	struct tm parts;
	char text[64];

	if (!time || !gmtime_r(&time, &parts) || !strftime(text, sizeof(text), "%F %T UTC", &parts))
		return "an unknown time";
	return pool_format(pool, "%s%s", text,
			   stop->recording->unix_time_us ? "" : " (the file's modification time)");
}

const char *stop_title(const struct stop *stop, struct pool *pool)
{
	const uint64_t cause = stop->recording->stop.record.cause;

	return pool_format(pool, "%s %s (pid %" PRIu64 ") at %s",
			   cause == STOP_SIGNAL           ? "Crash of"
			   : cause == STOP_INVALID_ACCESS ? "Invalid access in"
							  : "Backtrace of",
			   stop->name, stop->recording->pid, stop_time_text(stop, pool));
}

static const char *signal_text(const struct stop_record *record, struct pool *pool)
{
	const struct signal_words signal = signal_words(record->signal);
	const struct signal_words code = signal_code_words(record->signal, (int32_t)record->code);
	const char *text =
		signal.name ? pool_format(pool, "Signal: %s (%s)", signal.name, signal.meaning)
			    : pool_format(pool, "Signal: %" PRIu64, record->signal);

	if (!(record->flags & STOP_HAS_CODE))
		return text;
	return code.name ? pool_format(pool, "%s, %s: %s", text, code.name, code.meaning)
			 : pool_format(pool, "%s, code %" PRId32, text, (int32_t)record->code);
}

static void add_signal(string_list *lines, const struct stop *stop, struct pool *pool)
{
	const struct stop_record *record = &stop->recording->stop.record;
	const bool is_access = record->signal == SIGNAL_SEGV || record->signal == SIGNAL_BUS;

	*PUSH(*lines) = signal_text(record, pool);
	if (record->flags & STOP_HAS_ADDRESS)
		*PUSH(*lines) = pool_format(pool, "Fault address: %s%s",
					    trace_address(stop->recording, record->address, pool),
					    !is_access || record->address >= NEAR_NULL ? ""
					    : record->address ? ", which is near null"
							      : ", which is null");
	if (record->flags & STOP_HAS_SENDER)
		*PUSH(*lines) = !record->sender ? "Sender: the kernel, or a process in another pid "
						  "namespace"
						: pool_format(pool, "Sender: pid %" PRIu64 "%s",
							      record->sender,
							      record->sender == stop->recording->pid
								      ? ", the process itself"
								      : "");
	if (record->flags & STOP_AT_STACK_END)
		*PUSH(*lines) = record->flags & STOP_HAS_ADDRESS
					? "This is a stack overflow: the thread has run past the "
					  "end of its stack."
					: "The thread is at the very end of its stack, as in a "
					  "stack overflow. No fault address was recorded.";
}

static void add_stack_facts(string_list *lines, const struct profile *profile,
			    const struct stop *stop)
{
	const struct trace *trace = stop->crashed;
	const char *last_call = last_call_explain(profile, trace);
	bool in_handler = false;

	if (trace_starts_in_no_code(profile, trace))
		*PUSH(*lines) =
			"The pc is in no code: the thread has called, jumped or returned through "
			"a bad pointer.";
	if (last_call)
		*PUSH(*lines) = last_call;
	EACH (frame, trace->frames)
		in_handler |= frame->is_signal_frame;
	if (in_handler)
		*PUSH(*lines) = "The thread was in a signal handler.";
}

static void add_gaps(string_list *lines, const struct stop *stop, struct pool *pool)
{
	const struct stop_facts *facts = &stop->recording->stop;

	if (!facts->record.cause)
		*PUSH(*lines) = "The file does not say why these stacks were taken.";
	if (facts->record.flags & STOP_CORE_IS_CUT)
		*PUSH(*lines) = "The core is cut short.";
	if (facts->is_cut || facts->is_damaged)
		*PUSH(*lines) =
			facts->is_cut ? "The file is cut short." : "A part of the file is damaged.";
	if (stop_is_crash(stop) && !stop->crashed)
		*PUSH(*lines) = facts->record.tid
					? pool_format(pool,
						      "The stack of thread %" PRIu64
						      ", which crashed, is not in the file.",
						      facts->record.tid)
					: "The file does not say which thread crashed.";
	if (facts->record.threads > stop->thread_count)
		*PUSH(*lines) =
			pool_format(pool, "The file has %zu of the process's %" PRIu64 " threads.",
				    stop->thread_count, facts->record.threads);
}

string_list stop_findings(const struct profile *profile, const struct stop *stop, struct pool *pool)
{
	const struct stop_facts *facts = &stop->recording->stop;
	string_list lines = { 0 };

	if (facts->access.kind)
		access_describe(stop, &lines, pool);
	else if (stop_is_crash(stop) && facts->record.signal)
		add_signal(&lines, stop, pool);
	if (stop->crashed)
		add_stack_facts(&lines, profile, stop);
	add_gaps(&lines, stop, pool);
	return lines;
}

const char *trace_system_call(const struct profile *profile, const struct trace *trace,
			      struct pool *pool)
{
	const char *name =
		trace->system_call
			? location_function(profile, &profile->locations.at[trace->system_call - 1])
				  ->name
			: NULL;

	if (!name || !starts_with(name, CALL_PREFIX))
		return NULL;
	name += strlen(CALL_PREFIX);
	return pool_intern_bytes(pool, name, strcspn(name, "]"));
}

static const char *duration_text(uint64_t us, struct pool *pool)
{
	return us < 1000      ? pool_format(pool, "%" PRIu64 " us", us)
	       : us < 1000000 ? pool_format(pool, "%.1f ms", (double)us / 1e3)
			      : pool_format(pool, "%.1f s", (double)us / 1e6);
}

const char *stop_heading(const struct profile *profile, const struct stop *stop,
			 const struct trace *trace, struct pool *pool)
{
	const struct thread *thread = &profile->threads.at[trace->thread];
	const struct invalid_access_record *access = &stop->recording->stop.access;
	const char *state = profile_label_text(profile, trace->labels, LABEL_STATE);
	const char *call = trace_system_call(profile, trace, pool);
	const char *who = thread_text(thread, pool);

	if (trace->role != TRACE_THREAD)
		return pool_format(pool, "%s by thread %s%s",
				   trace->role == TRACE_FREE ? "Freed" : "Allocated", who,
				   trace->time_us ? pool_format(pool, ", %s earlier",
								duration_text(trace->time_us, pool))
						  : "");
	if (trace == stop->crashed && access->kind)
		return pool_format(pool, "%s by thread %s", access_deed(access), who);
	if (trace == stop->crashed)
		return pool_format(pool, "Thread %s (crashed)", who);
	if (!state && !call)
		return pool_format(pool, "Thread %s", who);
	return pool_format(pool, "Thread %s (%s%s%s%s)", who, state ? state : "",
			   state && call ? ", " : "", call ? "in system call " : "",
			   call ? call : "");
}

const char *stops_summary(const struct stops *stops, struct pool *pool)
{
	const char *text = pool_format(pool, "%zu crash%s in %zu group%s.", stops->crashes,
				       stops->crashes == 1 ? "" : "es", stops->groups.count,
				       stops->groups.count == 1 ? "" : "s");

	return !stops->skipped
		       ? text
		       : pool_format(pool,
				     "%s %" PRIu64 " more %s skipped, and left no file, "
				     "because of the board's caps.",
				     text, stops->skipped, stops->skipped == 1 ? "was" : "were");
}

const char *group_caveat(const struct stop_group *group)
{
	const struct trace *trace = group->example->crashed;

	return group->members.count > 1 && trace && trace->end != TRACE_WHOLE
		       ? "Their stacks are incomplete, so these crashes may differ in their "
			 "callers."
		       : NULL;
}
