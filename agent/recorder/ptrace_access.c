#include "recorder/ptrace_access.h"

#include <asm/errno.h>
#include <sys/stat.h>

#include "recorder/ptrace_calls.h"
#include "recorder/ptrace_status.h"
#include "runtime/messages.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define CAP_SYS_PTRACE 19
#define YAMA "/proc/sys/kernel/yama/ptrace_scope"

/* Both requests must fail, and how they do tells what the kernel has. */
bool access_has_ptrace(struct source_offer *offer)
{
	const long self = sys(getpid), answer = sys(ptrace, TRACE_INTERRUPT, self);
	const char *cause = "ptrace is forbidden here too",
		   *remedy = "Allow it in the seccomp filter of the service or container";

	if (answer == -ESRCH) {
		if (sys(ptrace, TRACE_SEIZE, self) != -ESRCH)
			return true;
		cause = "sampling by ptrace needs Linux 3.4";
		remedy = "Use a newer kernel";
	} else if (answer == -ENOSYS) {
		cause = "there is no ptrace either, as under qemu-user or a seccomp filter";
		remedy = "Record on a real kernel, or allow ptrace in the filter";
	}
	text_copy(offer->cause, sizeof(offer->cause), cause, SIZE_MAX);
	text_copy(offer->remedy, sizeof(offer->remedy), remedy, SIZE_MAX);
	return false;
}

/* The descriptor stays with the address space. So after an exec, which may change the word size,
 * nothing can be read from it. */
long access_open(uint32_t tid, struct stopped_thread *thread)
{
	const int memory = proc_open("/proc/%u/mem", tid);
	long result = memory < 0 ? memory : task_word_size(tid);

	if (result > 0 && ptrace_machine_obstacle((unsigned)result))
		result = -ENOEXEC;
	if (result < 0 && memory >= 0)
		sys(close, memory);
	*thread = (struct stopped_thread){ tid, (unsigned)result, memory };
	return result == -ENOENT ? -ESRCH : result < 0 ? result : 0;
}

static bool has_privilege(void)
{
	struct task_status own;

	return task_status_read((uint32_t)sys(getpid), &own) &&
	       own.capabilities >> CAP_SYS_PTRACE & 1;
}

/* The kernel gives such a process's files in /proc to root. */
static bool is_dumpable(uint32_t tid, const struct task_status *status)
{
	struct sys_file file;
	char path[32];

	text_format(path, sizeof(path), "/proc/%u/mem", tid);
	return sys_stat(SYS_CWD, path, &file) || file.uid == status->effective_uid;
}

const char *access_denial(uint32_t tid)
{
	struct task_status status;
	char scope[8];

	task_status_read(tid, &status);
	proc_read(scope, sizeof(scope), YAMA);
	if (*scope == '3')
		return YAMA
			" is 3, which forbids ptrace until the next boot. Boot with a lower value";
	if (has_privilege())
		return "a security module forbids it. Allow ptrace in the policy of SELinux or "
		       "AppArmor";
	if (status.real_uid != sys_uid() || status.real_gid != sys_gid())
		return "it belongs to another user or group. Record as that user, or as root with "
		       "CAP_SYS_PTRACE";
	if (status.effective_uid != status.real_uid || !is_dumpable(tid, &status))
		return "it is not dumpable, as after setuid or a change of user. Record as root";
	if (*scope == '1')
		return YAMA " is 1, which allows only our own children. Set it to 0, record as "
			    "root, or "
			    "start the program with --outside";
	if (*scope == '2')
		return YAMA " is 2. Set it to 0, or record as root";
	return "it has capabilities that we lack, or a security module forbids it. Record as root "
	       "with CAP_SYS_PTRACE";
}

void access_explain(uint32_t pid, uint32_t tid, long result)
{
	struct task_status status = { 0 };
	struct task_stat stat = { 0 };
	const char *why = error_text(result);
	char text[96];

	proc_read_stat(pid, tid, &stat);
	if (stat.is_kernel_thread) {
		why = "it is a kernel thread, which only perf events can sample";
	} else if (!task_status_read(tid, &status) || result == -ESRCH) {
		why = "there is no such process, or it has ended";
	} else if (status.tracer) {
		text_format(text, sizeof(text),
			    "process %u is tracing it. Detach that debugger or tracer",
			    status.tracer);
		why = text;
	} else if (result == -ENOEXEC) {
		why = ptrace_machine_obstacle((unsigned)task_word_size(tid)) ?: why;
	} else if (result == -EACCES || result == -EPERM) {
		why = access_denial(tid);
	}
	say("cannot sample process %u by ptrace: %s.", pid, why);
}

struct trial {
	uint32_t tid;
	long result;
};

/* The first thread may have ended before the others. */
static void try_thread(int tid, void *arg)
{
	struct trial *trial = arg;
	struct stopped_thread thread;
	struct task_status status;

	if (trial->result != -ESRCH || !task_status_read((uint32_t)tid, &status) ||
	    status.state == 'Z')
		return;
	trial->tid = (uint32_t)tid;
	trial->result = status.tracer ? -EPERM : access_open(trial->tid, &thread);
	if (!trial->result)
		sys(close, thread.memory);
}

bool access_check(uint32_t pid)
{
	struct trial trial = { pid, -ESRCH };

	proc_visit_numbers(proc_open("/proc/%u/task", pid), try_thread, &trial);
	if (trial.result)
		access_explain(pid, trial.tid, trial.result);
	return !trial.result;
}

void access_check_exec(uint32_t pid)
{
	struct task_status status;
	struct sys_file file;
	char path[32];

	text_format(path, sizeof(path), "/proc/%u/exe", pid);
	if (has_privilege() || sys_stat(SYS_CWD, path, &file) || !task_status_read(pid, &status))
		return;
	if ((file.mode & S_ISUID && file.uid != status.effective_uid) ||
	    (file.mode & S_ISGID && file.gid != status.effective_gid))
		say("process %u started a setuid or setgid program in the moment of a sample, so "
		    "the "
		    "kernel runs it without its privileges. Start it again, or record as root.",
		    pid);
}

bool access_check_reading(uint32_t pid)
{
	const uint32_t tid = process_live_thread(pid);
	const int memory = proc_open("/proc/%u/mem", tid);

	if (memory < 0)
		access_explain(pid, tid, memory == -ENOENT ? -ESRCH : memory);
	else
		sys(close, memory);
	return memory >= 0;
}
