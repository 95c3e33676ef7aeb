#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

bool subprocess_start(struct subprocess *child, const char *const *arguments, int input)
{
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	child->output = fdopen(ends[0], "r");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

	int error = child->output ? posix_spawnp(&child->pid, *arguments, &actions, NULL,
						 (char *const *)arguments, environ)
				  : ENOMEM;

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (error && child->output)
		fclose(child->output);
	errno = error;
	return !error;
}

bool subprocess_finish(struct subprocess *child)
{
	int status;

	fclose(child->output);
	return waitpid(child->pid, &status, 0) == child->pid && status == 0;
}

int subprocess_run(const char *const *arguments)
{
	pid_t pid;
	int status;

	errno = posix_spawnp(&pid, *arguments, NULL, NULL, (char *const *)arguments, environ);
	return !errno && waitpid(pid, &status, 0) == pid ? status : -1;
}
