#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/subprocess.h"
#include "base/text.h"
#include "interrupts.h"
#include "script.h"

#define STEP_MS 50
#define BEATS_IN_PATIENCE 6
#define CLOSING_SECONDS 1
#define TERMINATING_SECONDS 1

static void queue(struct link *link, const char *text)
{
	buffer_append(&link->unsent, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

/* With the braces, a command that is cut short is a syntax error, and does not run. */
void link_send(struct link *link, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *command = string_vformat(format, args);
	va_end(args);

	queue(link, "{ ");
	queue(link, command);
	queue(link, "; }\n");
	free(command);
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void transmit(struct link *link)
{
	const ssize_t size =
		write(link->input, link->unsent.at + link->sent, link->unsent.count - link->sent);

	if (size < 0 && errno != EAGAIN)
		close_end(&link->input);
	link->sent += (size_t)MAX(size, 0);
	if (link->sent == link->unsent.count)
		link->sent = link->unsent.count = 0;
}

static void receive(struct link *link, int *fd)
{
	uint8_t buffer[65536];
	const ssize_t size = read(*fd, buffer, sizeof(buffer));

	link->silence = 0;
	if (size <= 0) {
		close_end(fd);
	} else if (fd == &link->errors) {
		console_relay(link->console, (struct bytes){ buffer, (size_t)size });
		replies_take_output(&link->replies, (struct bytes){ buffer, (size_t)size });
	} else {
		replies_take(&link->replies, (struct bytes){ buffer, (size_t)size });
	}
}

bool link_step(struct link *link, int other)
{
	const double start = seconds_now();

	if (link->beats && start >= link->next_beat) {
		link_send(link, "beat");
		link->next_beat = start + link->patience / BEATS_IN_PATIENCE;
	}

	struct pollfd ends[] = { { link->unsent.count ? link->input : -1, POLLOUT, 0 },
				 { link->errors, POLLIN, 0 },
				 { link->output, POLLIN, 0 },
				 { other, POLLIN, 0 } };

	poll(ends, COUNT_OF(ends), STEP_MS);
	/* A login may wait for the user. Time that we spend suspended is not the board's fault. */
	if (link->is_connected)
		link->silence += MIN(seconds_now() - start, STEP_MS / 1000.0);
	if (ends[0].revents)
		transmit(link);
	if (ends[1].revents)
		receive(link, &link->errors);
	if (ends[2].revents)
		receive(link, &link->output);
	/* ssh's reason comes on the other stream, which a process of its own may hold open. */
	link->has_closed |= link->output < 0 && !ends[1].revents && !ends[2].revents;
	return ends[3].revents;
}

bool link_is_up(const struct link *link)
{
	return !link->has_closed && link->silence < link->patience &&
	       interrupts_count() <= link->tolerated_interrupts;
}

bool link_fail(const struct link *link, struct error *err)
{
	if (interrupts_count() > link->tolerated_interrupts)
		return fail(err, "interrupted");
	if (!link->is_connected)
		return fail(err, "%s: the connection failed or ended early. Try `%s %s sh` by hand",
			    link->board, link->ssh, link->board);
	if (link->has_closed)
		return fail(err, "%s: the connection was lost", link->board);
	return fail(err, "%s: the connection was lost: no answer for %g s (--timeout)", link->board,
		    link->patience);
}

int link_ask(struct link *link, FILE *sink, const char *command)
{
	struct news *news = &link->replies.news;

	if (!link_is_up(link))
		return NO_ANSWER;
	news->has_answer = false;
	link->replies.sink = sink;
	link_send(link, "%s; echo \"$mark answer $?\"", command);
	while (!news->has_answer && link_is_up(link))
		link_step(link, -1);
	link->replies.sink = NULL;
	return news->has_answer ? news->answer : NO_ANSWER;
}

int link_ask_for(struct link *link, struct bytes *output, const char *command)
{
	struct memory_stream stream;
	const int status = link_ask(link, memory_stream_open(&stream), command);

	*output = memory_stream_end(&stream);
	output->data = pool_intern_bytes(&link->pool, output->data, output->size);
	free(stream.text);
	return status;
}

static bool split_ssh(struct link *link, string_list *words, struct error *err)
{
	if (!subprocess_split(&link->pool, link->ssh, words))
		return fail(
			err,
			"--ssh %s: not a simple command. Close each quote, and put quotes around "
			"any of | & ; < > ( ) { } `",
			link->ssh);
	return words->count || fail(err, "--ssh %s: it names no command", link->ssh);
}

/* The command is one plain word, which means the same to every login shell. */
static bool start_ssh(struct link *link, struct error *err)
{
	int pipes[3][2] = { { -1, -1 }, { -1, -1 }, { -1, -1 } };
	string_list words = { 0 };
	bool has_pipes = true;

	if (!split_ssh(link, &words, err))
		return false;
	*PUSH(words) = link->board;
	*PUSH(words) = "sh";
	*PUSH(words) = NULL;
	for (size_t i = 0; i < COUNT_OF(pipes); i++)
		has_pipes = has_pipes && pipe2(pipes[i], O_CLOEXEC) == 0;

	int theirs[] = { pipes[0][0], pipes[1][1], pipes[2][1] };

	link->pid = has_pipes ? subprocess_spawn(words.at, theirs, true) : -1;
	if (link->pid < 0)
		fail(err, "cannot run '%s': %s", link->ssh, strerror(errno));
	link->input = pipes[0][1];
	link->output = pipes[1][0];
	link->errors = pipes[2][0];
	fcntl(link->input, F_SETFL, O_NONBLOCK);
	for (size_t i = 0; i < COUNT_OF(theirs); i++)
		close_end(&theirs[i]);
	RELEASE(words);
	return link->pid > 0;
}

bool link_open(struct link *link, struct error *err)
{
	uint8_t random[16];

	link->input = link->output = link->errors = -1;
	if (getentropy(random, sizeof(random)) != 0)
		return fail(err, "cannot get random numbers: %s", strerror(errno));
	link->replies.mark = hex_of(&link->pool, (struct bytes){ random, sizeof(random) });
	if (!start_ssh(link, err))
		return false;
	/* The quotes keep the mark out of a terminal's echo. What the login prints is skipped. */
	link_send(link, "mark=%.8s''%s patience=%.0f", link->replies.mark, link->replies.mark + 8,
		  ceil(link->patience));

	const int is_terminal = link_ask(link, NULL, "[ ! -t 0 ]");

	if (is_terminal == NO_ANSWER)
		return link_fail(link, err);
	if (is_terminal)
		return fail(
			err,
			"%s: the session has a terminal, which would damage the files. Add -T to "
			"the ssh command, as in --ssh 'ssh -T'",
			link->board);
	link->is_connected = true;
	queue(link, script_functions);
	return true;
}

static bool ends_within(pid_t pid, double seconds)
{
	for (const double end = seconds_now() + seconds; !waitpid(pid, NULL, WNOHANG); usleep(2000))
		if (seconds_now() >= end)
			return false;
	return true;
}

/* Gives it `seconds` to end by itself. SIGTERM comes before SIGKILL, so that it can restore the
 * terminal and remove its control socket. */
static void end_ssh(pid_t pid, double seconds)
{
	if (ends_within(pid, seconds))
		return;
	kill(pid, SIGTERM);
	if (ends_within(pid, TERMINATING_SECONDS))
		return;
	kill(pid, SIGKILL);
	subprocess_wait(pid);
}

/* At the end of its input, the board's shell ends any recording and removes what it can. */
void link_close(struct link *link)
{
	const double deadline = seconds_now() + CLOSING_SECONDS;
	const struct news *news = &link->replies.news;
	/* A program that runs on holds the session open. */
	const bool may_end = link->is_connected && link->silence < link->patience &&
			     (!news->has_started || news->is_drained);

	if (!link->replies.mark)
		return;
	link->beats = false;
	close_end(&link->input);
	while (may_end && !link->has_closed && seconds_now() < deadline)
		link_step(link, -1);
	close_end(&link->output);
	close_end(&link->errors);
	if (link->pid > 0)
		end_ssh(link->pid, may_end ? deadline - seconds_now() : 0);
	RELEASE(link->unsent);
	replies_deinit(&link->replies);
	pool_deinit(&link->pool);
	link->replies.mark = NULL;
}
