#include "recorder/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/text.h"
#include "runtime/system.h"

bool output_file_is_descriptor(const char *path)
{
	return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") ||
	       text_after(path, "/proc/self/fd/");
}

void output_file_open(struct output_file *file, const char *path)
{
	struct sys_file found = { 0 };

	file->path = path;
	file->held = 0;
	file->fd = sys_open(SYS_CWD, path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK);
	file->error = file->fd < 0 ? file->fd : sys_fstat(file->fd, &found);
	file->is_stream = !S_ISREG(found.mode) || output_file_is_descriptor(path);
	if (file->error || file->is_stream)
		return;
	file->error = sys(flock, file->fd, LOCK_EX | LOCK_NB) == -EAGAIN
			      ? -EBUSY
			      : sys(ftruncate, file->fd, 0);
}

/* All signals are blocked, so a reader that has stalled must not make us deaf to the user. */
static long wait_for_room(int fd)
{
	uint64_t pending = 0;

	if (sys_poll_for(&(struct pollfd){ fd, POLLOUT, 0 }, 1, SECONDS(1)))
		return 0;
	sys(rt_sigpending, &pending, SYS_SIGSET_SIZE);
	return pending & (SYS_SIGNAL_BIT(SIGINT) | SYS_SIGNAL_BIT(SIGTERM)) ? -EAGAIN : 0;
}

static void write_now(struct output_file *file, const void *data, size_t size)
{
	for (const char *at = data, *end = at + size; at < end && !file->error;) {
		const long done = sys(write, file->fd, at, end - at);

		if (done > 0)
			at += done;
		else
			file->error = done == -EAGAIN ? wait_for_room(file->fd) : done ?: -EIO;
	}
}

void output_file_flush(struct output_file *file)
{
	write_now(file, file->buffer, file->held);
	file->held = 0;
}

void output_file_write(void *arg, const void *data, size_t size)
{
	struct output_file *file = arg;

	if (size > sizeof(file->buffer) - file->held)
		output_file_flush(file);
	if (size > sizeof(file->buffer)) {
		write_now(file, data, size);
		return;
	}
	__builtin_memcpy(file->buffer + file->held, data, size);
	file->held += size;
}

void output_file_sync(struct output_file *file)
{
	output_file_flush(file);
	sys(fdatasync, file->fd);
}

void output_file_rotate(struct output_file *file, uint32_t files)
{
	char from[SYS_PATH_MAX + 16], to[sizeof(from)];
	long result = 0;

	output_file_close(file, true);
	for (uint32_t number = files - 1; number && !file->error; number--) {
		text_format(to, sizeof(to), "%s.%u", file->path, number);
		text_format(from, sizeof(from), "%s.%u", file->path, number - 1);
		result = sys(renameat, SYS_CWD, number > 1 ? from : file->path, SYS_CWD, to);
	}
	/* The full file must not be truncated unless it has been moved away. */
	if (result && result != -ENOENT)
		file->error = result;
	if (!file->error)
		output_file_open(file, file->path);
}

void output_file_close(struct output_file *file, bool keep)
{
	if (file->fd < 0)
		return;
	output_file_flush(file);

	const long result = sys(close, file->fd);

	file->fd = -1;
	file->error = file->error ?: result;
	if (!keep && !file->is_stream)
		sys(unlinkat, SYS_CWD, file->path, 0);
}
