#include "launcher/child.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "launcher/program.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/system.h"

bool child_fork(struct child *child, const char *path, char **words, char **variables,
		uint64_t mask)
{
	int ends[2] = { -1, -1 };
	char byte;

	*child = (struct child){ .pid = (int)(sys(socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC,
						  0, ends)
						      ?: sys_fork(SIGCHLD)) };
	if (child->pid < 0) {
		say("cannot start a process for %s: %s", path, error_text(child->pid));
		return false;
	}
	if (child->pid) {
		sys(close, ends[1]);
		child->socket = ends[0];
		/* If it were ignored, the kernel would discard the exit status. */
		sys_reset_signal(SIGCHLD);
		return true;
	}
	sys(close, ends[0]);
	if (sys(read, ends[1], &byte, 1) != 1)
		runtime_exit(EXIT_OWN_FAILURE);
	sys_restore_signals(mask);

	const int status = program_exec(path, words, variables);

	sys(write, ends[1], &byte, 1);
	runtime_exit(status);
}

bool child_release(struct child *child)
{
	char byte = 0;

	sys(write, child->socket, &byte, 1);

	const bool has_failed = sys(read, child->socket, &byte, 1) == 1;

	sys(close, child->socket);
	return !has_failed;
}

void child_cancel(struct child *child)
{
	sys(close, child->socket);
	sys(wait4, child->pid);
}

bool child_has_ended(struct child *child)
{
	siginfo_t info = { 0 };

	/* A traced child's stops show whatever the options are, so this first only looks. */
	if (!child->has_ended &&
	    !sys(waitid, P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid &&
	    info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
		child->has_ended = sys(wait4, child->pid, &child->status) == child->pid;
	return child->has_ended;
}

/* The terminal signals its whole foreground group, but a hangup goes to the session's leader. */
static bool has_reached_child(const siginfo_t *info)
{
	const int signal = info->si_signo, own_pid = (int)sys(getpid);

	return info->si_code > SI_USER && signal != SIGALRM &&
	       (signal != SIGHUP || sys(getsid, 0) != own_pid);
}

void child_forward(const struct child *child, const siginfo_t *info)
{
	if (child->pid && !child->has_ended && !has_reached_child(info) &&
	    info->si_pid != child->pid)
		sys(kill, child->pid, info->si_signo);
}

int child_wait(struct child *child, uint64_t signals)
{
	siginfo_t info = { 0 };

	signals |= SYS_SIGNAL_BIT(SIGCHLD);
	while (!child_has_ended(child)) {
		const long signal = sys_wait_for_signal(signals, &info);

		if (signal > 0 && signal != SIGCHLD)
			child_forward(child, &info);
	}
	if (WIFEXITED(child->status))
		return WEXITSTATUS(child->status);

	const int signal = WTERMSIG(child->status), own_pid = (int)sys(getpid);

	/* A second core file would replace the program's. */
	sys(prctl, PR_SET_DUMPABLE, 0);
	sys_reset_signal(signal);
	sys(kill, own_pid, signal);
	sys_restore_signals(~SYS_SIGNAL_BIT(signal));
	return 128 + signal;
}
