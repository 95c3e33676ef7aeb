/* Runs the agent, feeds the program its input, and ends the recording. */
#include <math.h>
#include <unistd.h>

#include "interrupts.h"
#include "script.h"
#include "session.h"

#define INPUT_PIECE 16384
/* How long the program gets to end after SIGINT, and its last output to arrive. */
#define ENDING_SECONDS 3
#define OUTPUT_SECONDS 1

static void launch(struct session *session)
{
	const struct plan *plan = &session->plan;
	struct pool *pool = session->pool;
	const char *files = pool_format(pool, "%s/files", session->directory);
	string_list words = { 0 };

	EACH (variable, plan->request->variables)
		*PUSH(words) = *variable;
	*PUSH(words) = pool_format(pool, "CROSSPROF_LEASE=%s/recording", session->directory);
	if (plan->leaks || plan->guard)
		*PUSH(words) = pool_format(pool, "HEAP_CHECK_DUMP_DIRECTORY=%s", files);
	*PUSH(words) = "--";
	*PUSH(words) = pool_format(pool, "%s/crossprof-agent", session->directory);
	plan_list_arguments(plan, files, &words);
	link_send(&session->link, "record %s", script_words(pool, words));
	RELEASE(words);
	/* Until then the first shell might read ahead, and keep a request from the second. */
	while (!session->link.replies.news.has_started && link_is_up(&session->link))
		link_step(&session->link, -1);
	session->link.beats = true;
}

/* Returns false at the end of the input. */
static bool feed(struct link *link)
{
	uint8_t buffer[INPUT_PIECE];
	const ssize_t size = read(STDIN_FILENO, buffer, sizeof(buffer));

	if (size <= 0) {
		link_send(link, "end_input");
		return false;
	}

	char *format = script_printf_format((struct bytes){ buffer, (size_t)size });

	link_send(link, "feed %s", format);
	link->replies.news.wants_input = false;
	free(format);
	return true;
}

/* A job in the background that reads its terminal would be suspended. */
static bool may_read_input(void)
{
	const pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return foreground < 0 || foreground == getpgrp();
}

static void show_progress(struct session *session, double seconds)
{
	const struct plan *plan = &session->plan;
	const double recorded = floor(seconds - plan->delay);

	if (recorded < 0)
		console_status(&session->console, "recording starts in %.0f s", -recorded);
	else if (plan->duration > 0)
		console_status(&session->console, "recording, %g of %g s",
			       MIN(recorded, plan->duration), plan->duration);
	else
		console_status(&session->console, "recording, %.0f s", recorded);
}

/* Returns whether the recording has ended by itself. */
static bool follow(struct session *session)
{
	struct link *link = &session->link;
	const struct news *news = &link->replies.news;
	const double start = seconds_now(), limit = session->plan.stop_after;
	bool has_input = session->plan.request->program.count, has_told = false;
	double last_run = start;

	while (!news->has_ended || !news->is_drained) {
		const double now = seconds_now();

		if (!link_is_up(link) || interrupts_count() || news->is_abandoned ||
		    (limit > 0 && now - start >= limit))
			return false;
		if (!news->has_ended)
			last_run = now;
		if (!has_told && now - last_run > OUTPUT_SECONDS) {
			console_say(
				&session->console,
				"the program has ended, but some of its children run on. Recording "
				"ends when they do, or at Ctrl-C");
			has_told = true;
		}
		show_progress(session, now - start);
		if (link_step(link, has_input && news->wants_input && may_read_input()
					    ? STDIN_FILENO
					    : -1))
			has_input = feed(link);
	}
	return true;
}

static void wait_for(struct link *link, const bool *flag, double seconds)
{
	for (const double end = seconds_now() + seconds;
	     !*flag && link_is_up(link) && seconds_now() < end;)
		link_step(link, -1);
}

void run_mention_program(struct session *session)
{
	const struct link *link = &session->link;

	if (session->plan.request->program.count && link->replies.news.pid > 1)
		console_say(&session->console,
			    "the program %s on, and its output is discarded. To end it: %s %s "
			    "kill %d",
			    link_is_up(link) ? "runs" : "may run", link->ssh, link->board,
			    link->replies.news.pid);
}

/* After Ctrl-C, the program gets the SIGINT that it would have had from a terminal. */
static void leave_program(struct session *session)
{
	struct link *link = &session->link;
	const struct news *news = &link->replies.news;

	if (!news->has_ended && news->pid > 1 && interrupts_count()) {
		console_status(&session->console, "waiting for the program to end");
		link_ask(link, NULL, pool_format(session->pool, "interrupt %d", news->pid));
		wait_for(link, &news->has_ended, ENDING_SECONDS);
	}
	if (news->has_ended)
		wait_for(link, &news->is_drained, OUTPUT_SECONDS);
	else if (link_is_up(link))
		run_mention_program(session);
}

bool run_recording(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	const struct news *news = &link->replies.news;
	const bool has_program = session->plan.request->program.count;

	link->tolerated_interrupts = 1;
	/* After the launch, this could fall in the middle of a line of the program's output. */
	if (!session->plan.backtrace && link_is_up(link))
		console_say(&session->console, "recording on %s. Ctrl-C stops it, and reports",
			    link->board);
	launch(session);
	if (session->plan.leaks || session->plan.guard)
		link_send(link, "echo %d >\"$dir/checked\"", news->pid);
	session->was_stopped = !follow(session);
	if (!link_is_up(link))
		return link_fail(link, err);
	if (news->is_abandoned)
		console_say(
			&session->console,
			"the board heard nothing from the host for %g s (--timeout), and has ended "
			"the recording",
			link->patience);
	else if (interrupts_count())
		console_say(&session->console, "stopping. A second Ctrl-C leaves at once");
	if (has_program) {
		if (collect_settle(session, err))
			leave_program(session);
	} else {
		link_ask(link, NULL, "stop");
		while ((!news->has_ended || !news->is_drained) && link_is_up(link))
			link_step(link, -1);
	}
	link->beats = false;
	return link_is_up(link) || link_fail(link, err);
}

/* No event tells of its end, since it is not a child of this link's shell. */
static void poll_for_end(struct session *session, double seconds)
{
	struct link *link = &session->link;
	struct news *news = &link->replies.news;
	const char *question = pool_format(session->pool, "is_running %d", news->pid);

	for (const double end = seconds_now() + seconds; !news->has_ended;) {
		news->has_ended = link_ask(link, NULL, question) > 0;
		if (!link_is_up(link) || seconds_now() >= end)
			break;
		link_step(link, -1);
	}
}

bool run_finish_adopted(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	const struct news *news = &link->replies.news;
	const bool has_program = session->plan.request->program.count;

	poll_for_end(session, 0);
	if (!collect_settle(session, err))
		return false;
	if (has_program && !news->has_ended && news->pid > 1)
		link_ask(link, NULL, pool_format(session->pool, "interrupt %d", news->pid));
	poll_for_end(session, ENDING_SECONDS);
	if (!news->has_ended && link_is_up(link))
		run_mention_program(session);
	return link_is_up(link) || link_fail(link, err);
}
