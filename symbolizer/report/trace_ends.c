#include "report/trace_ends.h"

#include <string.h>

#include "profile/naming.h"

uint32_t trace_user_stack(const struct profile *profile, const struct trace *trace)
{
	uint32_t stack = trace->stack;

	for (size_t i = 0; i < trace->kernel_depth; i++)
		stack = profile->stacks.at[stack].caller;
	return trace->frames.count && trace->end != TRACE_NO_SNAPSHOT ? stack : NO_STACK;
}

/* If so, an address that is in none of them is in no code. */
static bool has_all_modules(const struct recording *recording)
{
	return !recording->stop.is_damaged && recording->mappings <= MAX_MAPPINGS &&
	       !(recording->notes >> NOTE_TOO_MANY_MODULES & 1);
}

bool trace_starts_in_no_code(const struct profile *profile, const struct trace *trace)
{
	const uint32_t stack = trace_user_stack(profile, trace);

	return stack != NO_STACK && stack_location(profile, stack)->mapping == NO_MAPPING &&
	       !(trace->flags & (SAMPLE_UNPLACED | SAMPLE_AT_ALLOCATOR)) &&
	       has_all_modules(&profile->recordings.at[trace->recording]);
}

static const struct location *last_location(const struct profile *profile,
					    const struct trace *trace)
{
	uint32_t stack = trace_user_stack(profile, trace);

	for (size_t i = 1; i < trace->frames.count; i++)
		stack = profile->stacks.at[stack].caller;
	return stack_location(profile, stack);
}

/* What the snapshot itself says that it lacks, or null. */
static const char *cut_reason(const struct recording *recording, uint32_t flags)
{
	const bool is_all = flags & SAMPLE_ALL_OF_STACK;

	if (flags & SAMPLE_UNREADABLE && recording->stop.record.flags & STOP_CORE_IS_CUT)
		return "The core is cut short, and lacks this part of the stack. Raise `ulimit "
		       "-c`, "
		       "make room on the disk, or use crossprof-agent --catch-crashes.";
	if (flags & SAMPLE_UNREADABLE)
		return "The memory of the stack could not be read from here on.";
	if (flags & SAMPLE_CUT_WORDS && is_all)
		return "The rest of the stack was beyond the file's size limit.";
	if (flags & SAMPLE_CUT_WORDS)
		return "The rest of the stack was beyond the agent's limit on its depth.";
	if (flags & SAMPLE_CUT_BYTES)
		return "The rest of the stack was beyond the agent's limit on the bytes to scan.";
	if (flags & (SAMPLE_COPY_FULL | SAMPLE_COPY_SHORT))
		return "The kernel's copy of the stack ends here.";
	if (flags & SAMPLE_OTHER_STACK && !is_all)
		return "It ends at the edge of a coroutine's stack or an alternate signal stack.";
	return NULL;
}

static const char *no_caller_reason(const struct recording *recording, const struct trace *trace)
{
	const uint32_t flags = trace->flags;
	const char *cut = cut_reason(recording, flags);

	if (cut)
		return cut;
	if (!has_all_modules(recording))
		return "The caller is in no code that the file still lists, as a part of it is "
		       "lost.";
	if (flags & SAMPLE_OTHER_STACK)
		return "The place of the return address holds no valid one. This stack is not a "
		       "thread's own mapping, so a coroutine may begin here, or sp has left its "
		       "stack, "
		       "or that was overwritten.";
	if (flags & SAMPLE_ALL_OF_STACK && trace->is_refuted)
		return "The place of the return address holds no valid one. The stack may have "
		       "been overwritten, or a coroutine may begin here.";
	return flags & SAMPLE_ALL_OF_STACK
		       ? "The place of the return address holds no valid one. The stack may have "
			 "been overwritten."
		       : "No valid return address is among the words that were saved.";
}

static const char *no_file_reason(const struct mapping *mapping, const struct module_status *status,
				  struct pool *pool)
{
	if (mapping->is_region || !status->next_step)
		return pool_format(pool, "%s is code with no file, so its caller cannot be found.",
				   mapping->path);
	return pool_format(pool, "%s %s, and the callers cannot be found without it. %s.",
			   mapping->path,
			   strcmp(status->state, "mismatched") == 0 ? "was refused as a mismatch"
								    : "was not found",
			   status->next_step);
}

/* After a return, it is still that of the last call that the function made, or of one below. */
static const char *with_link(const struct profile *profile, const struct trace *trace,
			     const char *reason, struct pool *pool)
{
	if (!trace->link)
		return reason;

	const struct location *location = &profile->locations.at[trace->link - 1];
	const struct frame *frame = &profile->frames.at[location->first_frame];

	return pool_format(pool,
			   "%s The link register, which may be stale, is from a call in %s%s.",
			   reason, profile->functions.at[frame->function].name,
			   frame->file && frame->line
				   ? pool_format(pool, " at %s:%u", frame->file, frame->line)
				   : "");
}

/* The caller of a pc that is in no code counts only if the code, and the stack beyond, prove it. */
static const char *wild_pc_reason(const struct profile *profile, const struct trace *trace,
				  struct pool *pool)
{
	const struct recording *recording = &profile->recordings.at[trace->recording];

	if (cut_reason(recording, trace->flags) || !has_all_modules(recording))
		return no_caller_reason(recording, trace);
	EACH (mapping, profile->mappings) {
		const struct module_status *status =
			mapping->module ? &profile->modules.at[mapping->module - 1] : NULL;

		if (mapping->recording == trace->recording && status && status->next_step &&
		    !status->file)
			return pool_format(pool, "No caller can be proven, and %s is %s. %s.",
					   mapping->path, status->state, status->next_step);
	}
	return trace->flags & SAMPLE_ALL_OF_STACK && !(trace->flags & SAMPLE_NOT_BY_RETURN)
		       ? "No caller can be proven, as a return may have led here. The stack may "
			 "have been overwritten."
		       : "No caller can be proven.";
}

const char *trace_end_reason(const struct profile *profile, const struct trace *trace,
			     struct pool *pool)
{
	const struct recording *recording = &profile->recordings.at[trace->recording];
	const char *why = profile_label_text(profile, trace->labels, LABEL_NO_STACK);

	if (trace->end == TRACE_WHOLE)
		return NULL;
	if (trace->end == TRACE_NO_SNAPSHOT)
		return why ? pool_format(pool, "No stack, since %s.", why)
			   : "No stack was recorded.";
	if (trace->flags & SAMPLE_UNPLACED)
		return "The code at the pc could not be identified.";

	const struct location *last = last_location(profile, trace);

	if (last->mapping == NO_MAPPING)
		return with_link(profile, trace, wild_pc_reason(profile, trace, pool), pool);

	const struct mapping *mapping = &profile->mappings.at[last->mapping];
	const struct module_status status = mapping->module
						    ? profile->modules.at[mapping->module - 1]
						    : (struct module_status){ 0 };
	const char *name = profile_module_name(mapping->path);

	if (trace->end == TRACE_NO_CODE)
		return no_file_reason(mapping, &status, pool);
	if (trace->end == TRACE_NO_CALLER && cut_reason(recording, trace->flags))
		return cut_reason(recording, trace->flags);
	if (trace->end == TRACE_NO_CALLER &&
	    strstr(location_function(profile, last)->name, "_Unwind_R"))
		return "The C++ runtime overwrites its return address while it unwinds an "
		       "exception.";
	/* The rules of another build look for the return address in the wrong place. */
	if (status.next_step && trace->end == TRACE_NO_CALLER)
		return pool_format(pool, "%s Or %s, which is %s, is not the build that ran.",
				   no_caller_reason(recording, trace), name, status.state);
	if (trace->end == TRACE_NO_CALLER)
		return no_caller_reason(recording, trace);
	return pool_format(pool, "Nothing in %s shows where this code keeps its return address.%s",
			   name,
			   mapping->is_region || status.debug_file ? ""
			   : !status.file ? " Give the binary itself, beside its debug file."
					  : " If it is stripped, its debug file may help.");
}
