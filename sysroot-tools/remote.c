#include "remote.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

#define MARK "crossprof-file "
#define MAX_FILE ((size_t)1 << 31)

/* The command is fixed text, and needs only busybox. The paths come on its standard input, so that
 * no shell interprets them. */
static const char remote_command[] =
	"sh -c 'while IFS= read -r path; do echo; "
	"case $path in /proc/*/map_files/*-) set -- \"$path\"*; path=$1;; esac; "
	"if [ -f \"$path\" ] && size=$(exec 2>/dev/null; wc -c <\"$path\"); then "
	"echo " MARK "$size; cat <\"$path\"; else echo " MARK "none; fi; done'";

bool remote_open(struct remote *remote, const char *command, const char *board, struct pool *pool)
{
	string_list words = { 0 };
	int ends[2];

	/* Unlike a pipe, a socket can be written without the risk of SIGPIPE. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	*remote = (struct remote){ .requests = ends[0] };
	split_into(pool, command, ' ', &words);
	*PUSH(words) = board;
	*PUSH(words) = remote_command;
	*PUSH(words) = NULL;
	errno = ENOENT;

	const bool started = words.count > 3 && subprocess_start(&remote->ssh, words.at, ends[1]);
	const int error = errno;

	close(ends[1]);
	if (!started)
		close(ends[0]);
	RELEASE(words);
	errno = error;
	return started;
}

void remote_close(struct remote *remote)
{
	close(remote->requests);
	subprocess_finish(&remote->ssh);
}

/* Skips what a login script prints. False at the end of the stream. */
static bool receive(FILE *in, byte_buffer *contents, bool *exists)
{
	char line[256];

	while (fgets(line, sizeof(line), in)) {
		if (!starts_with(line, MARK))
			continue;

		size_t size = strtoull(line + strlen(MARK), NULL, 10);

		*exists = !starts_with(line + strlen(MARK), "none");
		contents->count = 0;
		if (size > MAX_FILE)
			return false;
		contents->count = fread(buffer_reserve(contents, size), 1, size, in);
		return contents->count == size;
	}
	return false;
}

bool remote_read(struct remote *remote, const char *path, byte_buffer *contents)
{
	char *request = string_format("%s\n", path);
	const size_t size = strlen(request);
	bool exists = false;

	remote->has_failed = remote->has_failed ||
			     send(remote->requests, request, size, MSG_NOSIGNAL) != (ssize_t)size ||
			     !receive(remote->ssh.output, contents, &exists);
	free(request);
	return exists && !remote->has_failed;
}
