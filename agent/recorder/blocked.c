#include "recorder/blocked.h"

#include <sys/stat.h>

#include "recorder/family.h"
#include "recorder/ptrace_status.h"
#include "recorder/stop_safety.h"
#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"

#define MOST_DESCRIPTORS (1u << 20)
/* For statx, which older SDKs do not declare. */
#define STATUS_SIZE 256
#define STATUS_MODE_AT 28
#define WITHOUT_SYNC 0x4000
#define ONLY_TYPE 1

void blocked_init(struct blocked_reader *reader, uint32_t stack_bytes)
{
	*reader = (struct blocked_reader){ .stack = allocate(stack_bytes),
					   .stack_bytes = stack_bytes,
					   .knows_call_numbers = safety_knows_call_numbers() };
}

void blocked_forget(struct blocked_reader *reader)
{
	if (reader->listed_pid)
		live_memory_close(&reader->memory);
	reader->listed_pid = 0;
}

static bool holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static const struct live_region *region_of_sp(const struct blocked_reader *reader)
{
	const struct live_region *found = live_memory_find(&reader->memory, reader->call.sp);

	return found && found->region.start <= reader->call.sp && found->region.is_writable ? found
											    : NULL;
}

/* A thread's own stack is the process's first one, or lies just above a guard. */
static struct address_range look_up_stack(struct blocked_reader *reader, struct thread *thread)
{
	const uint32_t pid = reader->sample.process->pid;
	const struct live_memory *memory = &reader->memory;

	/* The thread may be newer than the list. */
	if (reader->listed_pid != pid || !region_of_sp(reader)) {
		blocked_forget(reader);
		reader->listed_pid = pid;
		live_memory_open(&reader->memory, thread->tid);
	}

	const struct live_region *found = region_of_sp(reader);

	if (!found)
		return (struct address_range){ 0 };

	const bool is_own =
		found->region.end == memory->first_stack.end ||
		(thread->tid != pid && found > memory->regions &&
		 found[-1].region.end == found->region.start && !found[-1].region.is_writable &&
		 !process_mapping_at(reader->sample.process, found[-1].region.start));

	return *(is_own ? &thread->stack : &thread->other_stack) =
		       (struct address_range){ found->region.start, found->region.end };
}

/* It stays within the stack's mapping, since the next one could be a device's. Any mapping but the
 * thread's own stack may have been replaced since it was listed. */
static void copy_stack(struct blocked_reader *reader, int task)
{
	struct user_state *user = &reader->sample.user;
	struct thread *thread = process_thread(reader->sample.process, reader->sample.tid);
	const uint64_t sp = reader->call.sp;
	const struct address_range range =
		holds(thread->stack, sp) ? thread->stack : look_up_stack(reader, thread);
	const uint64_t room = range.end ? range.end - sp : 0;
	const size_t wanted = room < reader->stack_bytes ? (size_t)room : reader->stack_bytes;
	const int fd = sys_open(task, "mem", 0);
	const long copied = fd < 0 ? 0 : sys_pread(fd, reader->stack, wanted, sp);

	if (fd >= 0)
		sys(close, fd);
	user->stack[0] =
		(struct wire_bytes){ reader->stack,
				     copied > 0 ? (size_t)copied & -(size_t)user->word_size : 0 };
	user->is_copy_full = user->stack[0].size == reader->stack_bytes && room > wanted;
}

/* A plain stat could wait for the very file system that the thread is waiting for. */
static unsigned cached_mode(int task, const char *path)
{
	uint16_t status[STATUS_SIZE / 2] __attribute__((aligned(8))) = { 0 };

#ifdef __NR_statx
	sys(statx, task, path, WITHOUT_SYNC, ONLY_TYPE, status);
#endif
	return status[STATUS_MODE_AT / 2] & S_IFMT;
}

static enum wait_descriptor descriptor_type(int task, uint64_t number)
{
	char path[24], link[24] = "";

	text_format(path, sizeof(path), "fd/%u", (unsigned)number);
	if (number >= MOST_DESCRIPTORS || sys(readlinkat, task, path, link, sizeof(link) - 1) <= 0)
		return DESCRIPTOR_UNKNOWN;
	if (*link != '/')
		return text_after(link, "socket:")                ? DESCRIPTOR_SOCKET
		       : text_after(link, "pipe:")                ? DESCRIPTOR_PIPE
		       : text_equal(link, "anon_inode:[eventfd]") ? DESCRIPTOR_EVENTFD
		       : text_equal(link, "anon_inode:[timerfd]") ? DESCRIPTOR_TIMERFD
								  : DESCRIPTOR_OTHER;

	const unsigned mode = cached_mode(task, path);

	return !mode             ? DESCRIPTOR_UNKNOWN
	       : mode == S_IFCHR ? DESCRIPTOR_DEVICE
	       : mode == S_IFIFO ? DESCRIPTOR_PIPE
				 : DESCRIPTOR_FILE;
}

/* The function that it waits in tells a futex too, where the kernel gives no number or has
 * restarted the call. */
static void describe_call(struct blocked_reader *reader, int task)
{
	const struct blocked_call *call = &reader->call;
	struct wait_facts *facts = &reader->facts;
	const unsigned machine = family_machine(reader->sample.user.word_size);

	if (!call->is_in_call) {
		facts->flags |= WAIT_OUTSIDE_CALL;
		return;
	}
	facts->call = reader->sample.user.snapshot.system_call;
	wait_facts_see_call(facts, call->arguments,
			    (reader->knows_call_numbers && futex_is_call(machine, call->number)) ||
				    text_contains(reader->wchan, "futex"));
	if (!(facts->flags & WAIT_ON_FUTEX))
		facts->descriptor = descriptor_type(task, call->arguments[0]);
}

static void read_user_state(struct blocked_reader *reader, int task)
{
	struct user_state *user = &reader->sample.user;
	const long word_size = task_word_size(reader->sample.tid);

	if (word_size < 0 || !blocked_read_call(task, (unsigned)word_size, &reader->call))
		return;
	user->word_size = (unsigned)word_size;
	user->snapshot = blocked_snapshot(&reader->call, reader->knows_call_numbers);
	copy_stack(reader, task);
	describe_call(reader, task);
}

enum blocked_result blocked_read(struct blocked_reader *reader, struct process *process,
				 uint32_t tid)
{
	struct task_stat stat;

	if (!proc_read_stat(process->pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X')
		return BLOCKED_GONE;
	if (stat.state == 'R')
		return BLOCKED_RUNNABLE;

	const int task = proc_open_task(process->pid, tid);

	if (task < 0)
		return BLOCKED_GONE;
	sys_read_text(task, "wchan", reader->wchan, sizeof(reader->wchan));
	reader->facts = (struct wait_facts){
		.flags = stat.state == 'D'                        ? WAIT_UNINTERRUPTIBLE
			 : stat.state == 'T' || stat.state == 't' ? WAIT_STOPPED
								  : 0,
		.wchan = *reader->wchan && *reader->wchan != '0' ? reader->wchan : NULL,
	};
	reader->sample = (struct taken_sample){
		.process = process, .tid = tid, .weight = 1, .wait = &reader->facts
	};
	if (!stat.is_kernel_thread) {
		process_name_thread(process, tid, stat.name);
		read_user_state(reader, task);
	}
	sys(close, task);
	/* It may have been woken since its state was read. */
	if (!stat.is_kernel_thread && !reader->sample.user.word_size &&
	    proc_read_stat(process->pid, tid, &stat) && stat.state == 'R')
		return BLOCKED_RUNNABLE;
	return BLOCKED_TAKEN;
}

bool blocked_read_call(int task, unsigned word_size, struct blocked_call *call)
{
	if (!stack_facts_call(task, call))
		return false;
	if (word_size == 8)
		return true;
	call->sp = (uint32_t)call->sp;
	call->pc = (uint32_t)call->pc;
	for (size_t i = 0; i < COUNT(call->arguments); i++)
		call->arguments[i] = (uint32_t)call->arguments[i];
	return true;
}

struct snapshot blocked_snapshot(const struct blocked_call *call, bool knows_call_numbers)
{
	struct snapshot snapshot = { .pc = call->pc, .sp = call->sp, .flags = SAMPLE_NO_STATUS };

	if (!call->is_in_call || !knows_call_numbers)
		return snapshot;
	snapshot.system_call = call->number < MACHINE_SYSTEM_CALLS ? call->number + 1 : 0;
	for (size_t i = 0; i < COUNT(call->arguments); i++) {
		snapshot.registers[family.argument_registers[i]] = call->arguments[i];
		snapshot.known |= 1u << family.argument_registers[i];
	}
	snapshot.known &= ~1u;
	return snapshot;
}
