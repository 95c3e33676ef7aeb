#include "recorder/backtrace.h"

#include <errno.h>
#include <linux/prctl.h>
#include <poll.h>
#include <signal.h>

#include "core/lease.h"
#include "recorder/backtrace_thread.h"
#include "recorder/family.h"
#include "recorder/identify.h"
#include "recorder/output_file.h"
#include "recorder/ptrace_access.h"
#include "recorder/ptrace_status.h"
#include "recorder/targets.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "shared/sample_record.h"

#define SILENCE_SECONDS 10

struct thread_list {
	struct live_thread *at;
	size_t count;
};

static void add_thread(int tid, void *arg)
{
	struct thread_list *list = arg;

	list->at = reallocate(list->at, list->count + 1, sizeof(*list->at));
	list->at[list->count++] = live_thread_note((uint32_t)tid);
}

static bool open_still(struct still *still, uint32_t pid, uint32_t number)
{
	const uint32_t tid = process_live_thread(pid);
	const long word_size = task_word_size(tid);
	const long result = word_size < 0
				    ? word_size
				    : still_open(still, pid, tid, (unsigned)word_size, number);
	struct task_stat stat;
	const char *why = NULL;

	if (proc_read_stat(pid, pid, &stat) && stat.is_kernel_thread)
		why = "it is a kernel thread";
	else if (result == -EACCES || result == -EPERM)
		why = access_denial(tid);
	else if (result)
		why = "it has ended";
	else if (family.is_desktop)
		why = ptrace_machine_obstacle((unsigned)word_size);
	if (why)
		say("cannot take the stacks of process %u: %s.", pid, why);
	return !why;
}

static void send_records(int fd, struct buffer *records)
{
	sys_write_all(fd, records->data, records->size);
	records->size = 0;
}

static void survey_locks(struct still *still, const struct census *census,
			 const struct thread_list *threads)
{
	uint32_t *tids = allocate(threads->count * sizeof(*tids));

	for (size_t i = 0; i < threads->count; i++)
		tids[i] = threads->at[i].tid;

	struct lock_look *looks = locks_survey(still, census, tids, threads->count);

	for (size_t i = 0; i < threads->count; i++)
		threads->at[i].surveyed = looks[i];
	release(looks);
	release(tids);
}

/* Writes the process's records to `fd`, a thread at a time. */
static void take_process(int fd, uint32_t pid, uint32_t number, const struct census *census)
{
	static struct still still;
	struct thread_list threads = { 0 };
	struct holder holder = { 0 };

	proc_visit_numbers(proc_open("/proc/%u/task", pid), add_thread, &threads);
	sys_poll_for(NULL, 0, SETTLING_US);
	if (!open_still(&still, pid, number))
		return;
	still_introduce(&still, &still.writer, sys_unix_time(),
			&(struct stop_record){ .cause = STOP_REQUEST, .threads = threads.count });
	/* No thread should stand still while files are read. */
	for (size_t i = 0; i < still.process->mapping_count; i++)
		identify_mapping(still.process, &still.process->mappings[i]);
	survey_locks(&still, census, &threads);
	for (size_t i = 0; i < threads.count; i++) {
		live_thread_take(threads.at[i], &still, &holder, census);
		send_records(fd, &still.records);
	}
	holder_release(&holder, &still);
}

/* False if the child has fallen silent. */
static bool receive_records(int fd, struct buffer *journal)
{
	uint8_t bytes[SYS_PAGE];
	long size;

	do {
		if (!sys_poll_for(&(struct pollfd){ fd, POLLIN, 0 }, 1, SECONDS(SILENCE_SECONDS)))
			return false;
		size = sys(read, fd, bytes, sizeof(bytes));
		buffer_add(journal, bytes, size > 0 ? (size_t)size : 0);
	} while (size > 0);
	return true;
}

static bool is_needed(int fd, const void *pipe)
{
	return fd == *(const int *)pipe || fd == 2;
}

/*
 * A child does the work. Reading a process's memory waits for a lock that one of its threads may
 * hold for good, and only the end of a tracer lets go of a thread that has not stopped.
 */
static void take_in_child(struct buffer *journal, uint32_t pid, uint32_t number,
			  const struct census *census)
{
	int pipe[2];
	const long child = sys(pipe2, pipe, 0) ?: sys_fork(SIGCHLD);

	if (child < 0) {
		say("cannot start a helper process: %s", error_text(child));
		return;
	}
	if (!child) {
		sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
		sys_close_others(is_needed, &pipe[1]);
		sys_restore_signals(~SYS_SIGNAL_BIT(SIGPIPE));
		take_process(pipe[1], pid, number, census);
		runtime_exit(0);
	}
	sys(close, pipe[1]);
	if (receive_records(pipe[0], journal)) {
		sys(wait4, child, NULL, 0, NULL);
	} else {
		sys(kill, child, SIGKILL);
		say("gave up on process %u, whose memory or files gave no answer for %d seconds. "
		    "/proc/%u/task/*/wchan may show what it waits for.",
		    pid, SILENCE_SECONDS, pid);
	}
	sys(close, pipe[0]);
}

struct tally {
	size_t processes, threads, stacks;
	bool lacks_threads;
};

/* It also drops a record that the child has left unfinished. */
static void count_records(struct buffer *journal, size_t start, struct tally *tally)
{
	struct wire_in in = { journal->data + start, journal->data + journal->size, false },
		       payload;
	struct stop_record stop = { 0 };
	struct sample_record sample;
	const size_t before = tally->threads;

	for (uint8_t type; wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK;) {
		wire_get(&payload);
		tally->processes += type == RECORD_STOP && stop_record_get(&payload, &stop);
		if (type == RECORD_SAMPLE && sample_record_get(&payload, &sample)) {
			tally->threads++;
			tally->stacks += sample.has_snapshot;
		}
	}
	tally->lacks_threads |= tally->threads - before < stop.threads;
	journal->size = (size_t)(in.at - journal->data);
}

static bool write_file(const struct buffer *journal, const char *path, const struct tally *tally)
{
	static struct output_file file;

	output_file_open(&file, path);
	output_file_write(&file, journal->data, journal->size);
	output_file_close(&file, true);
	if (file.error) {
		say("cannot write %s: %s. Choose another file with -o.", path,
		    text_error(file.error));
		return false;
	}
	if (tally->stacks < tally->threads)
		say("%zu of the %zu thread%s gave no stack. The report says why.",
		    tally->threads - tally->stacks, tally->threads, plural(tally->threads));
	if (lease_is_given())
		return true;
	say("wrote the stack%s of %zu thread%s to %s. Copy it to the host, and read it there with: "
	    "crossprof "
	    "--sysroot ROOT %s",
	    plural(tally->stacks), tally->stacks, plural(tally->stacks), path,
	    file.is_stream ? "FILE" : text_quote((text_find_last(path, '/') ?: path - 1) + 1));
	return true;
}

bool backtrace_take(const uint32_t *pids, size_t count, const char *output)
{
	struct recorder_settings targets = { .pids = pids, .pid_count = count };
	struct buffer journal = { 0 };
	struct journal_writer writer;
	struct tally tally = { 0 };
	struct census census;

	sys_fill_standard_descriptors();
	if (!targets_check(&targets))
		return false;
	census_take(&census, targets.pids, targets.pid_count);
	still_writer_init(&writer, &journal);
	still_start_journal(&writer);
	for (uint32_t i = 0; i < targets.pid_count; i++) {
		const size_t start = journal.size;

		take_in_child(&journal, targets.pids[i], i, &census);
		count_records(&journal, start, &tally);
	}
	journal_write_end(&writer);
	return tally.processes && write_file(&journal, output, &tally) &&
	       tally.processes == targets.pid_count && !tally.lacks_threads;
}
