#include "core/log.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "core/sys.h"
#include "core/text.h"

#define STDERR 2

static struct {
	struct sys_file file;
	bool open;
	atomic_int busy;
	atomic_size_t length;
	char text[1024];
} queue;

void log_init(void)
{
	queue.open = sys_fstat(STDERR, &queue.file) == 0;
}

void log_after_fork(void)
{
	queue.busy = 0;
	queue.length = 0;
}

void log_line(const char *format, ...)
{
	va_list args;

	/* Only a flush that is under way can hold this, and not for long. */
	for (int tries = 0; atomic_exchange(&queue.busy, 1); tries++) {
		if (tries == 100)
			return;
		sys_wait(&queue.busy, 1, MS(1));
	}

	size_t length = queue.length, room = sizeof(queue.text) - length;

	if (room > 1) {
		va_start(args, format);
		size_t end = length + text_vformat(queue.text + length, room - 1, format, args);
		va_end(args);
		for (; length < end && queue.text[length]; length++)
			if ((unsigned char)queue.text[length] < ' ')
				queue.text[length] = '?';
		queue.text[length] = '\n';
		queue.length = length + 1;
	}
	queue.busy = 0;
}

bool log_pending(void)
{
	return atomic_load_explicit(&queue.length, memory_order_relaxed) != 0;
}

static bool stderr_is_ready(void)
{
	struct pollfd ready = { .fd = STDERR, .events = POLLOUT };
	struct sys_time no_wait = { 0 };
	struct sys_file now;

	return queue.open && sys_fstat(STDERR, &now) == 0 && now.device == queue.file.device &&
	       now.inode == queue.file.inode && sys(ppoll, &ready, 1, &no_wait) == 1 &&
	       ready.revents == POLLOUT;
}

/* A failed write raises a signal that would end the program. Take it back. */
static void discard_signal(int signal)
{
	unsigned long set[SYS_SIGSET_SIZE / sizeof(long)] = { 1ul << (signal - 1) };
	struct sys_time no_wait = { 0 };

	sys(rt_sigtimedwait, set, NULL, &no_wait, SYS_SIGSET_SIZE);
}

void log_flush(void)
{
	if (!log_pending() || atomic_exchange(&queue.busy, 1))
		return;

	long result = stderr_is_ready() ? sys_write_all(STDERR, queue.text, queue.length) : 0;

	if (result == -EPIPE || result == -EFBIG)
		discard_signal(result == -EPIPE ? SIGPIPE : SIGXFSZ);
	queue.length = 0;
	queue.busy = 0;
}
