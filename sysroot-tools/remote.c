#include "remote.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MARK "crossprof-file "
#define MAX_FILE ((size_t)1 << 31)

/*
 * The command is fixed text, and needs only busybox. The paths come on its standard input, so that
 * no shell interprets them. Several paths in a row often lead to one file, which is sent once.
 */
const char remote_command[] =
	"sh -c 'latest= earlier=; while IFS= read -r path; do echo; "
	"case $path in /proc/*/map_files/*-) set -- \"$path\"*; path=$1;; esac; "
	"if [ \"$path\" -ef \"$latest\" ]; then echo " MARK "latest; "
	"elif [ \"$path\" -ef \"$earlier\" ]; then echo " MARK "earlier; "
	"elif [ -f \"$path\" ] && size=$(exec 2>/dev/null; wc -c <\"$path\"); then "
	"echo " MARK "$size; cat <\"$path\"; earlier=$latest latest=$path; "
	"else echo " MARK "none; fi; done'";

/* The whole list is written at once, since a wrapper around ssh may hold back part of its input. */
static int open_list(string_list paths)
{
	byte_buffer text = { 0 };

	EACH (path, paths) {
		for (const char *at = *path; *at; at++)
			*PUSH(text) = (uint8_t)*at;
		*PUSH(text) = '\n';
	}

	const int fd = file_open_temporary((struct bytes){ text.at, text.count });

	RELEASE(text);
	return fd;
}

bool remote_open(struct remote *remote, const char *command, const char *board, string_list paths,
		 struct pool *pool)
{
	const int input = open_list(paths);
	string_list words = { 0 };

	if (input < 0)
		return false;
	*remote = (struct remote){ 0 };
	/* Released scripts rely on \, $ and a lone quote staying as they are. */
	if (!strpbrk(command, "'\"") || !subprocess_split(pool, command, &words))
		split_into(pool, command, ' ', &words);
	*PUSH(words) = board;
	*PUSH(words) = remote_command;
	*PUSH(words) = NULL;
	errno = ENOENT;

	const bool started = words.count > 3 && lseek(input, 0, SEEK_SET) == 0 &&
			     subprocess_start(&remote->ssh, words.at, input);
	const int error = errno;

	remote->answers = remote->ssh.output;
	close(input);
	RELEASE(words);
	errno = error;
	return started;
}

void remote_close(struct remote *remote)
{
	if (remote->ssh.pid)
		subprocess_finish(&remote->ssh);
	RELEASE(remote->recent[0]);
	RELEASE(remote->recent[1]);
}

static bool receive(struct remote *remote, size_t size)
{
	byte_buffer buffer = remote->recent[1];

	if (size > MAX_FILE)
		return false;
	buffer.count = 0;
	buffer.count = fread(buffer_reserve(&buffer, size), 1, size, remote->answers);
	remote->recent[1] = remote->recent[0];
	remote->recent[0] = buffer;
	return buffer.count == size;
}

/* It skips what a login script prints. */
bool remote_next(struct remote *remote, struct bytes *contents)
{
	char line[256];

	while (!remote->has_failed && fgets(line, sizeof(line), remote->answers)) {
		if (!starts_with(line, MARK))
			continue;

		const char *answer = line + strlen(MARK);
		const bool is_earlier = starts_with(answer, "earlier");

		if (starts_with(answer, "none"))
			return false;
		if (!is_earlier && !starts_with(answer, "latest") &&
		    !receive(remote, strtoull(answer, NULL, 10)))
			break;
		*contents = (struct bytes){ remote->recent[is_earlier].at,
					    remote->recent[is_earlier].count };
		return true;
	}
	remote->has_failed = true;
	return false;
}
