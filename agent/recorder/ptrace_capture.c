#include "recorder/ptrace_capture.h"

#include "recorder/identify.h"
#include "recorder/ptrace_access.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

struct seen_mapping {
	uint64_t start, end, offset, device, inode;
};

void capture_init(struct capture *capture, struct recording *recording)
{
	*capture = (struct capture){ .recording = recording,
				     .stack = allocate(recording->settings->stack_bytes) };
}

void capture_deinit(struct capture *capture)
{
	release(capture->stack);
	release(capture->code);
}

long capture_prepare(struct capture_target *target, uint32_t tid, const char *name)
{
	const long result = access_open(tid, &target->thread);

	text_copy(target->name, sizeof(target->name), name, SIZE_MAX);
	if (!result)
		target->maps = proc_open("/proc/%u/maps", tid);
	return result;
}

void capture_finish(struct capture_target *target)
{
	sys(close, target->thread.memory);
	if (target->maps >= 0)
		sys(close, target->maps);
}

static void note_mapping(char *line, void *arg)
{
	struct capture *capture = arg;
	const uint64_t sp = capture->sample.user.snapshot.sp;
	struct proc_mapping mapping;

	proc_parse_mapping(line, &mapping);
	if (mapping.start <= sp && sp < mapping.end && mapping.is_writable &&
	    !text_after(mapping.path, "/dev/")) {
		capture->stack_start = mapping.start;
		capture->stack_end = mapping.end;
	}
	if (!mapping.is_executable)
		return;
	if (capture->code_count == capture->code_capacity) {
		capture->code_capacity = 2 * capture->code_count + 16;
		capture->code =
			reallocate(capture->code, capture->code_capacity, sizeof(*capture->code));
	}
	capture->code[capture->code_count++] =
		(struct seen_mapping){ mapping.start, mapping.end, mapping.offset, mapping.device,
				       mapping.inode };
}

/* Reading the mappings is most of a stop, so it is done only if they may have changed. */
static bool find_mappings(struct capture *capture, struct capture_target *target, uint32_t pid)
{
	const struct process *process = processes_find(&capture->recording->processes, pid);
	const struct thread *thread =
		process ? process_find_thread(process, target->thread.tid) : NULL;
	const uint64_t sp = capture->sample.user.snapshot.sp;
	const int maps = target->maps;
	struct task_stat stat;

	if (!proc_read_stat(pid, 0, &stat))
		return false;
	capture->faults = stat.faults;
	capture->has_read_maps = false;
	if (thread && stat.faults == target->faults && thread->stack_start <= sp &&
	    sp < thread->stack_end) {
		capture->stack_start = thread->stack_start;
		capture->stack_end = thread->stack_end;
		return true;
	}
	capture->has_read_maps = true;
	capture->stack_start = capture->stack_end = capture->code_count = 0;
	target->maps = -1;
	return proc_visit_lines(maps, note_mapping, capture) && capture->code_count;
}

/* It stays within the stack's mapping, since the next one could be a device's. */
static void copy_stack(struct capture *capture, const struct stopped_thread *thread)
{
	struct user_state *user = &capture->sample.user;
	const uint64_t sp = user->snapshot.sp, limit = capture->recording->settings->stack_bytes;
	const uint64_t room = capture->stack_end > sp ? capture->stack_end - sp : 0;
	const long copied = sys_pread(thread->memory, capture->stack,
				      (size_t)(room < limit ? room : limit), sp);
	const size_t size = copied > 0 ? (size_t)copied : 0;

	user->stack[0] = (struct wire_bytes){ capture->stack, size & -(size_t)thread->word_size };
	user->is_copy_full = size == limit && room > limit;
}

enum thread_place capture_take(struct capture *capture, struct capture_target *target, uint32_t pid)
{
	const struct stopped_thread *thread = &target->thread;
	uint8_t byte;

	capture->sample = (struct taken_sample){ .tid = thread->tid,
						 .time_us = sys_now(),
						 .user.word_size = thread->word_size };

	struct snapshot *snapshot = &capture->sample.user.snapshot;
	const enum thread_place place = ptrace_machine_read(thread, snapshot);

	/* An address space that an exec has replaced gives neither a byte nor an error. */
	if (place == PLACE_UNKNOWN || !sys_pread(thread->memory, &byte, 1, snapshot->pc))
		return PLACE_UNKNOWN;
	if (place == PLACE_BROKEN_CALL)
		return place;
	if (!find_mappings(capture, target, pid))
		return PLACE_UNKNOWN;
	copy_stack(capture, thread);
	return place;
}

/* Once its file has been read, a mapping may have been cut down to the code. */
static bool is_as_seen(const struct code_mapping *known, const struct seen_mapping *seen)
{
	return known->start == seen->start && known->offset == seen->offset &&
	       (known->end == seen->end || (known->is_read && known->end < seen->end)) &&
	       known->file->key.device == seen->device && known->file->key.inode == seen->inode;
}

static bool has_seen_code(const struct capture *capture, const struct process *process)
{
	if (!process || process->mapping_count != capture->code_count)
		return false;
	for (size_t i = 0; i < capture->code_count; i++)
		if (!is_as_seen(&process->mappings[i], &capture->code[i]))
			return false;
	return true;
}

/* Returns whether any file was overwritten. The stop may have come before that, or after. */
static bool renew_stale_code(const struct capture *capture, struct process *process)
{
	bool is_stale = false;

	for (size_t i = 0; i < process->mapping_count && i < capture->code_count; i++) {
		struct code_mapping *known = &process->mappings[i];
		const struct seen_mapping *seen = &capture->code[i];

		if (!is_as_seen(known, seen) || !identify_is_stale(process, known))
			continue;
		is_stale = true;
		known->file->references++;
		process_map(&capture->recording->processes, process,
			    (struct code_mapping){ .start = seen->start,
						   .end = seen->end,
						   .offset = seen->offset,
						   .file = known->file });
	}
	return is_stale;
}

bool capture_match_code(struct capture *capture, struct capture_target *target, uint32_t pid)
{
	struct processes *table = &capture->recording->processes;
	struct process *process = processes_find(table, pid);

	if (capture->has_read_maps) {
		target->faults = 0;
		if (!has_seen_code(capture, process) &&
		    !has_seen_code(capture, process = processes_read(table, pid)))
			return false;
		if (renew_stale_code(capture, process))
			return false;
		target->faults = capture->faults;
	}
	capture->sample.process = process;
	return true;
}

void capture_record(struct capture *capture, const struct capture_target *target, uint64_t weight)
{
	struct taken_sample *sample = &capture->sample;
	struct thread *thread = process_thread(sample->process, sample->tid);

	thread->stack_start = capture->stack_start;
	thread->stack_end = capture->stack_end;
	if (!text_equal(target->name, thread->name))
		process_name_thread(sample->process, sample->tid, target->name);
	sample->weight = weight;
	recording_add(capture->recording, sample);
}
