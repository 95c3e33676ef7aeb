#include "launcher/child.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become(const char *path, char **arguments)
{
	/* SIGKILL cannot be passed on, so the kernel does that for us. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execvp(path, arguments);

	int error = errno;

	fprintf(stderr, "crossprof-agent: cannot run %s: %s\n", path, strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool should_pass_on(const siginfo_t *info, pid_t child)
{
	/* The terminal signals the program too, but tells only a session's leader of a hangup. */
	if (info->si_code == SI_KERNEL)
		return info->si_signo == SIGALRM ||
		       (info->si_signo == SIGHUP && getsid(0) == getpid());
	return info->si_pid != child;
}

int child_run(const char *path, char **arguments)
{
	struct sigaction plain = { .sa_handler = SIG_DFL }, on_child;
	sigset_t all, before;
	int status;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	sigaction(SIGCHLD, &plain, &on_child);

	pid_t child = fork();

	if (child < 0) {
		perror("crossprof-agent: cannot start a process");
		return EXIT_OWN_FAILURE << 8;
	}
	if (child == 0) {
		sigaction(SIGCHLD, &on_child, NULL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		become(path, arguments);
	}
	for (bool asked_to_stop = false;;) {
		siginfo_t info;
		int signal = sigwaitinfo(&all, &info);

		if (signal > 0 && signal != SIGCHLD && should_pass_on(&info, child))
			kill(child, signal);
		asked_to_stop |= signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
		if (signal != SIGCHLD || waitpid(child, &status, WNOHANG | WUNTRACED) != child)
			continue;
		if (!WIFSTOPPED(status))
			return status;
		/* The shell waits for us to stop, and its SIGCONT reaches the whole job. */
		if (asked_to_stop)
			raise(SIGSTOP);
		asked_to_stop = false;
	}
}

void child_exit_like(int status)
{
	if (WIFSIGNALED(status)) {
		const struct rlimit no_core = { 0, 0 };
		sigset_t fatal;

		/* Our core file would overwrite the program's. */
		setrlimit(RLIMIT_CORE, &no_core);
		prctl(PR_SET_DUMPABLE, 0);
		signal(WTERMSIG(status), SIG_DFL);
		sigemptyset(&fatal);
		sigaddset(&fatal, WTERMSIG(status));
		raise(WTERMSIG(status));
		sigprocmask(SIG_UNBLOCK, &fatal, NULL);
		_exit(128 + WTERMSIG(status));
	}
	_exit(WEXITSTATUS(status));
}
