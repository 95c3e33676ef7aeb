#include "process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

/* `timeout` signals a command and then its group, which must count as one interrupt. */
#define SAME_INTERRUPT_SECONDS 0.05
#define TERMINATING_SECONDS 1

static volatile sig_atomic_t interrupts;

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void on_signal(int number)
{
	static double latest;

	/* A terminal that closes can send two, and neither asks us to leave at once. */
	if (number == SIGHUP && interrupts)
		return;
	if (number == SIGPIPE || (interrupts && seconds_now() - latest < SAME_INTERRUPT_SECONDS))
		return;
	latest = seconds_now();
	interrupts++;
}

void interrupts_catch(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct sigaction hangup;

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGPIPE, &action, NULL);
	/* nohup must keep its effect. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

unsigned interrupts_count(void)
{
	return (unsigned)interrupts;
}

/* OpenSSH leaves an ignored SIGINT alone. dbclient does not, but it leaves a blocked one. */
pid_t process_start(const char *const *words, const int streams[3], bool is_shielded)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	struct sigaction before;
	sigset_t blocked;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3; i++)
		if (streams[i] != i)
			posix_spawn_file_actions_adddup2(&actions, streams[i], i);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, is_shielded ? POSIX_SPAWN_SETSIGMASK : 0);
	sigaction(SIGINT, is_shielded ? &(struct sigaction){ .sa_handler = SIG_IGN } : NULL,
		  &before);

	const int error =
		posix_spawnp(&pid, *words, &actions, &attributes, (char *const *)words, environ);

	sigaction(SIGINT, &before, NULL);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	errno = error;
	return error ? -1 : pid;
}

static bool ends_within(pid_t pid, double seconds)
{
	for (const double end = seconds_now() + seconds; !waitpid(pid, NULL, WNOHANG); usleep(2000))
		if (seconds_now() >= end)
			return false;
	return true;
}

void process_end(pid_t pid, double seconds)
{
	if (ends_within(pid, seconds))
		return;
	kill(pid, SIGTERM);
	if (ends_within(pid, TERMINATING_SECONDS))
		return;
	kill(pid, SIGKILL);
	process_wait(pid);
}

int process_wait(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return EXIT_FAILURE;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
