#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

/* OpenSSH leaves an ignored SIGINT alone. dbclient does not, but it leaves a blocked one. */
pid_t subprocess_spawn(const char *const *arguments, const int streams[3], bool is_shielded)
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

	const int error = posix_spawnp(&pid, *arguments, &actions, &attributes,
				       (char *const *)arguments, environ);

	sigaction(SIGINT, &before, NULL);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	errno = error;
	return error ? -1 : pid;
}

int subprocess_wait(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid ? status : -1;
}

int subprocess_run(const char *const *arguments)
{
	const int ours[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
	const pid_t pid = subprocess_spawn(arguments, ours, false);

	return pid < 0 ? -1 : subprocess_wait(pid);
}

bool subprocess_start(struct subprocess *child, const char *const *arguments, int input)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;

	const int streams[] = { input, ends[1], STDERR_FILENO };
	FILE *output = fdopen(ends[0], "r");
	const pid_t pid = output ? subprocess_spawn(arguments, streams, false) : -1;
	const int error = errno;

	close(ends[1]);
	if (pid > 0)
		*child = (struct subprocess){ pid, output };
	else if (output)
		fclose(output);
	else
		close(ends[0]);
	errno = error;
	return pid > 0;
}

bool subprocess_finish(struct subprocess *child)
{
	fclose(child->output);
	return subprocess_wait(child->pid) == 0;
}

bool subprocess_split(struct pool *pool, const char *command, string_list *words)
{
	wordexp_t split;

	if (wordexp(command, &split, WRDE_NOCMD) != 0)
		return false;
	for (size_t i = 0; i < split.we_wordc; i++)
		*PUSH(*words) = pool_intern(pool, split.we_wordv[i]);
	wordfree(&split);
	return true;
}
