#include "recorder/crash_handler.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/time.h>

#include "recorder/crash_caps.h"
#include "recorder/crash_notes.h"
#include "recorder/still.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "shared/thread_stack.h"

#define STANDARD_INPUT 0
#define STANDARD_ERROR 2
/* The crashed process cannot end before we do, so a disk that hangs must not hold us for good. */
#define PATIENCE_SECONDS 30

struct crash {
	uint32_t pid;
	uint64_t unix_time_us;
	struct crash_notes notes;
	uint32_t *inner_ids; /* Each thread's id as the core has it. */
	bool is_dumping;     /* The process in /proc is the one that the core is of. */
	struct still still;
};

/* The kernel starts us with standard input alone. */
static void log_to_kernel(void)
{
	const int fd = sys_open(SYS_CWD, "/dev/kmsg", O_WRONLY);

	sys(dup3, fd >= 0 ? fd : STANDARD_INPUT, STANDARD_ERROR, 0);
}

static void set_alarm(long seconds)
{
	const long timer[4] = { 0, 0, seconds, 0 };

	sys(setitimer, ITIMER_REAL, timer, NULL);
}

/* In a pid namespace, the core has other ids than /proc. This marks those that it has changed. */
#define OUTER_ID 0x80000000u

static void find_outer_id(int number, void *arg)
{
	struct crash *crash = arg;
	const uint32_t tid = (uint32_t)number, inner = proc_inner_id(tid);

	for (size_t i = 0; i < crash->notes.thread_count; i++)
		if (crash->notes.threads[i].tid == inner)
			crash->notes.threads[i].tid = tid | OUTER_ID;
}

static void find_dumper(int tid, void *arg)
{
	struct crash *crash = arg;
	struct task_stat stat;

	if (proc_read_stat(crash->pid, (uint32_t)tid, &stat) && stat.is_dumping)
		crash->notes.threads->tid = (uint32_t)tid;
}

static void translate_ids(struct crash *crash)
{
	proc_visit_numbers(proc_open("/proc/%u/task", crash->pid), find_outer_id, crash);
	for (size_t i = 0; i < crash->notes.thread_count; i++)
		crash->notes.threads[i].tid &= ~OUTER_ID;
	proc_visit_numbers(proc_open("/proc/%u/task", crash->pid), find_dumper, crash);
}

/* The process may have been killed meanwhile, and its pid given to another. */
static void open_process(struct crash *crash)
{
	const struct core_process *noted = &crash->notes.process;
	struct task_stat stat;

	crash->inner_ids = allocate(crash->notes.thread_count * sizeof(*crash->inner_ids));
	for (size_t i = 0; i < crash->notes.thread_count; i++)
		crash->inner_ids[i] = crash->notes.threads[i].tid;
	if (crash->pid != noted->pid)
		translate_ids(crash);

	const uint32_t tid = crash->notes.threads->tid;

	crash->is_dumping = !still_open(&crash->still, crash->pid, tid,
					core_word_size(crash->notes.machine), 0) &&
			    proc_read_stat(crash->pid, tid, &stat) && stat.is_dumping;
	if (crash->is_dumping)
		return;
	*crash->still.process = (struct process){ .pid = crash->pid, .parent = noted->parent };
	crash->still.process->word_size = crash->still.view.word_size;
	text_copy(crash->still.process->name, TASK_NAME_SIZE, noted->name, SIZE_MAX);
	crash->still.memory = (struct live_memory){ .fd = -1 };
}

static struct futex_labels futex_of(struct crash *crash, const struct snapshot *thread)
{
	struct futex_call call;

	if (!crash->is_dumping || !futex_call_in(crash->notes.machine, thread, &call))
		return (struct futex_labels){ 0 };

	struct futex_labels labels = futex_labels_read(&call, &crash->still.view);

	labels.flags |= FUTEX_STOOD_STILL;
	for (size_t i = 0; i < crash->notes.thread_count; i++) {
		if (crash->inner_ids[i] == labels.owner) {
			labels.owner = crash->notes.threads[i].tid;
			return labels;
		}
	}
	if (labels.owner && !futex_labels_are_shared(&labels, &call))
		labels.flags |= FUTEX_OWNER_IS_GONE;
	else if (crash->pid != crash->notes.process.pid)
		labels.owner = 0;
	return labels;
}

static void take_stacks(struct crash *crash)
{
	struct stop_record *stop = &crash->notes.stop;

	stop->cause = STOP_SIGNAL;
	stop->tid = crash->notes.threads->tid;
	stop->threads = crash->notes.thread_count;
	thread_stack_note_overflow(&crash->still.view, crash->notes.threads, crash->pid, stop);
	for (size_t i = 0; i < crash->notes.thread_count && !crash->still.writer.full; i++) {
		struct still_thread thread = {
			.tid = crash->notes.threads[i].tid,
			.snapshot = crash->notes.threads[i],
			.futex = futex_of(crash, &crash->notes.threads[i]),
			.no_stack = crash->is_dumping
					    ? NULL
					    : "the process's memory could not be read from /proc",
		};

		still_draft(&crash->still, &thread);
		still_keep(&crash->still, &thread);
	}
}

static struct buffer make_journal(const struct crash *crash)
{
	struct buffer journal = { 0 };
	struct journal_writer writer;

	still_writer_init(&writer, &journal);
	still_start_journal(&writer);
	still_introduce(&crash->still, &writer, crash->unix_time_us, &crash->notes.stop);
	buffer_add(&journal, crash->still.records.data, crash->still.records.size);
	journal_write_end(&writer);
	return journal;
}

/* Returns null, or else why the crash gets no file. */
static const char *store(struct crash *crash, struct crash_caps caps, const char *directory,
			 struct crash_state *state, struct crash_file *file)
{
	struct crash_folder folder;
	long result = crash_folder_open(&folder, directory);

	if (result)
		return error_text(result);
	if (!state->folder)
		sys(flock, folder.fd, LOCK_EX);
	/* Even a write that fails wears the flash. */
	if (sys_file_system(directory).free_bytes < file->size)
		return error_text(-ENOSPC);
	if (!crash_caps_admit(caps, &folder, file, state->folder ? &state->memory : NULL,
			      sys_now()))
		return "The directory is at its cap";
	crash->notes.stop.skipped = state->memory.skipped;
	for (size_t i = 0; i < folder.count; i++)
		if (folder.files[i].is_doomed)
			crash->notes.stop.skipped += 1 + folder.files[i].skipped;

	const struct buffer journal = make_journal(crash);

	file->size = journal.size;
	result = crash_folder_add(&folder, file, crash->pid, journal.data);
	return result ? error_text(result) : NULL;
}

static bool keep(struct crash *crash, struct crash_caps caps, const char *directory)
{
	struct crash_file file = { .size = crash->still.records.size + STILL_FRAME_SIZE };
	const uint32_t signal = (uint32_t)crash->notes.stop.signal;
	struct crash_state state;

	text_make_file_name(file.program, sizeof(file.program), crash->still.process->name,
			    SIZE_MAX);
	/* Whoever has the state now has an alarm too. */
	set_alarm(0);
	crash_state_open(&state);
	set_alarm(PATIENCE_SECONDS);

	const char *obstacle = store(crash, caps, directory, &state, &file);
	const uint64_t skipped = state.memory.skipped = obstacle ? state.memory.skipped + 1 : 0;

	crash_state_save(&state);
	/* The log may go to the flash as well. */
	if (!obstacle)
		say("%s (%u) crashed with signal %u. Wrote %s/%s", file.program, crash->pid, signal,
		    directory, file.name);
	else if (!(skipped & (skipped - 1)))
		say("%s (%u) crashed with signal %u, and gets no file in %s: %s. Crashes in a row "
		    "with no file: %zu",
		    file.program, crash->pid, signal, directory, obstacle, (size_t)skipped);
	return !obstacle;
}

static uint32_t take_number(const char **text)
{
	const uint32_t number = (uint32_t)text_parse(text, 10);

	*text += **text == ',';
	return number;
}

int crash_handle(const char *numbers, const char *directory)
{
	static struct crash crash;
	char target[SYS_PATH_MAX];
	struct crash_caps caps;

	crash.unix_time_us = sys_unix_time();
	crash.pid = take_number(&numbers);
	caps.files = take_number(&numbers);
	caps.bytes = take_number(&numbers);
	if (*numbers || !directory || !caps.files || caps.bytes < CRASH_LEAST_BYTES) {
		say(CRASH_HANDLER_FLAG " is for the kernel. Use --catch-crashes DIR");
		return EXIT_USAGE;
	}
	log_to_kernel();
	set_alarm(PATIENCE_SECONDS);

	const char *problem = crash_notes_read(STANDARD_INPUT, &crash.notes);

	if (problem) {
		say("process %u crashed, and gets no file: %s", crash.pid, problem);
		return EXIT_OWN_FAILURE;
	}
	if (text_equal(crash.notes.process.name, CRASH_PROBE_NAME))
		return 0;
	/* Before Linux 3.12, the kernel gives no pid. */
	crash.pid = crash.pid ?: crash.notes.process.pid;
	open_process(&crash);
	crash.still.max_size = crash_caps_file_size(caps) - STILL_FRAME_SIZE;
	take_stacks(&crash);
	/* A path that does not suit core_pattern is given by a link. */
	if (sys_read_link(directory, target, sizeof(target)) > 0 && *target == '/')
		directory = target;
	return keep(&crash, caps, directory) ? 0 : EXIT_OWN_FAILURE;
}
