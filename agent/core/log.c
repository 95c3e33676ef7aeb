#include "core/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "core/sandbox.h"
#include "core/tasks.h"
#include "core/text.h"

#define STDERR 2

enum verdict {
	PRINTER_CHECKS,
	STDERR_READY,
	STDERR_UNUSABLE,
};

static struct {
	struct sys_file file;
	bool open;
	atomic_bool needs_review, unreviewed;
	_Atomic enum verdict verdict;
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
	queue.needs_review = false;
}

static __attribute__((format(printf, 2, 0))) void add_line(const char *prefix, const char *format,
							   va_list args)
{
	/* Only a flush that is under way can hold this, and not for long. */
	for (int tries = 0; atomic_exchange(&queue.busy, 1); tries++) {
		if (tries == 100)
			return;
		sys_wait(&queue.busy, 1, MS(1));
	}

	size_t length = queue.length, room = sizeof(queue.text) - length;

	if (room > 1) {
		for (; *prefix && room > 2; room--)
			queue.text[length++] = *prefix++;

		size_t end = length + text_vformat(queue.text + length, room - 1, format, args);

		for (; length < end && queue.text[length]; length++)
			if ((unsigned char)queue.text[length] < ' ')
				queue.text[length] = '?';
		queue.text[length] = '\n';
		queue.unreviewed = true;
		queue.length = length + 1;
	}
	queue.busy = 0;
}

void log_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_line("", format, args);
	va_end(args);
}

void log_problem(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_line(LOG_PREFIX, format, args);
	va_end(args);
}

bool log_pending(void)
{
	return atomic_load_explicit(&queue.length, memory_order_relaxed) != 0;
}

bool log_ready(void)
{
	return log_pending() && !(queue.needs_review && queue.unreviewed);
}

void log_require_review(bool required)
{
	queue.needs_review = required;
}

static bool is_stderr(const struct sys_file *file)
{
	return queue.open && file->device == queue.file.device && file->inode == queue.file.inode;
}

static bool takes_a_line(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLOUT };
	long result = sys_poll(&request);

	/* The call fails if the program has set its limit of descriptors to 0. */
	return result < 0 || request.revents == POLLOUT;
}

static enum verdict check_from_outside(int tid)
{
	struct sys_file file;
	char path[32];

	text_format(path, sizeof(path), "%d/fd/%d", tid, STDERR);
	if (sys_stat(tasks_directory(), path, &file) || !is_stderr(&file))
		return STDERR_UNUSABLE;
	if (!S_ISFIFO(file.mode))
		return STDERR_READY;

	int fd = sys_open(tasks_directory(), path, O_WRONLY | O_NONBLOCK);
	bool ready = fd < 0 ? fd != -ENXIO : takes_a_line(fd);

	sys(close, fd);
	return ready ? STDERR_READY : STDERR_UNUSABLE;
}

struct review {
	enum verdict verdict;
	int last_tid; /* The last thread whose standard error was checked. */
};

/* A thread that is ending has no descriptors, so the search goes on until one is ready. */
static void review_thread(int tid, void *arg)
{
	struct review *review = arg;

	if (review->verdict != STDERR_READY && sandbox_inspect(tid))
		*review = (struct review){ check_from_outside(tid), tid };
}

/* A thread that has ended since it was listed cannot be inspected, and so seems to be filtered. Its
 * verdict would drop lines that the other threads can print. */
static void review_listed_thread(int tid, void *arg)
{
	struct review *review = arg;
	const struct review before = *review;
	struct sys_file file;
	char path[32];

	review_thread(tid, review);
	text_format(path, sizeof(path), "%d/status", tid);
	if (review->verdict == STDERR_UNUSABLE &&
	    sys_stat(tasks_directory(), path, &file) == -ENOENT)
		*review = before;
}

void log_review(int printer)
{
	static int last_tid;
	struct review review = { PRINTER_CHECKS, 0 };

	/* Under a filter that the program has added, a forked child gets no service thread. So it
	 * needs a review from before the fork, even if no line is queued yet. */
	if (!log_pending() && !(printer && sandbox_has_own_filter()))
		return;
	if (!printer && queue.unreviewed)
		tasks_list(review_listed_thread, &review);
	else if (printer || last_tid)
		review_thread(printer ? printer : last_tid, &review);
	last_tid = review.last_tid;
	queue.verdict = review.verdict;
	queue.unreviewed = false;
}

static bool may_print(void)
{
	struct sys_file file;

	if (queue.unreviewed ? sandbox_has_own_filter() : queue.verdict != PRINTER_CHECKS)
		return queue.verdict == STDERR_READY;
	return !sys_fstat(STDERR, &file) && is_stderr(&file) && takes_a_line(STDERR);
}

void log_flush(void)
{
	if (!log_ready() || atomic_exchange(&queue.busy, 1))
		return;

	long result = may_print() ? sys_write_all(STDERR, queue.text, queue.length) : 0;

	/* A failed write raises a signal that would end the program. Take it back. */
	if (result == -EPIPE || result == -EFBIG)
		sys_take_signal(result == -EPIPE ? SIGPIPE : SIGXFSZ, NULL);
	queue.length = 0;
	queue.busy = 0;
}
