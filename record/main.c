/* crossprof-record: copies the agent, records, fetches and reports, through the user's ssh. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "process.h"
#include "script.h"
#include "session.h"

#define EXIT_INTERRUPTED (128 + SIGINT)
/* crossprof's statuses up to this one keep their meanings, so a program's must not look alike. */
#define LAST_OWN_STATUS 4
/* The agent's, if it could not run the program. */
#define FIRST_AGENT_STATUS 125
#define LAST_AGENT_STATUS 127

static void print_help(void)
{
	puts("Usage: " PROGRAM " [USER@]BOARD [options] [BINARY...] -- PROGRAM [ARGS...]\n"
	     "       " PROGRAM " [USER@]BOARD [options] [BINARY...] --pid PID[,PID]\n"
	     "       " PROGRAM " [USER@]BOARD [options] [BINARY...] --all\n\n"
	     "Records on the board through ssh, fetches the profile and the libraries that it "
	     "needs,\n"
	     "and writes a report. Control-C stops the recording, and still reports.\n"
	     "PROGRAM is on the board, and its output goes to standard error. A BINARY is an\n"
	     "unstripped build on the host.");
	request_print_help();
	puts("\nExit status: 1 on failure, 2 for wrong usage, 3 from --strict and 4 from "
	     "--fail-above.\nOtherwise it is PROGRAM's, with 2, 3 and 4 changed to 1.");
}

static bool has_profile(const struct session *session)
{
	for (enum folder_sort sort = 0; sort < FOLDER_SORTS; sort++)
		if (session->files[sort].count)
			return true;
	return false;
}

static void say_where_it_is(struct session *session)
{
	const struct request *request = session->plan.request;
	string_list words = { 0 };

	*PUSH(words) = PROGRAM;
	*PUSH(words) = request->board;
	if (strcmp(request->ssh, "ssh") != 0) {
		*PUSH(words) = "--ssh";
		*PUSH(words) = request->ssh;
	}
	*PUSH(words) = "--fetch";
	*PUSH(words) = session->directory;
	console_say(&session->console,
		    "what was recorded is on the board, in %s/files. To fetch it and report: %s",
		    session->directory, script_for_user(session->pool, words));
	RELEASE(words);
}

/* Returns false if the profile, or a part of it, could not be fetched. */
static bool record_and_fetch(struct session *session, struct error *err)
{
	struct link *link = &session->link;

	if (session->plan.request->fetch ? !collect_settle(session, err)
					 : !run_recording(session, err))
		return false;
	if (!collect_profiles(session, err))
		return false;
	libraries_pull(session);

	const int status = link_ask(link, NULL, "tidy");

	if (status > 0)
		say_where_it_is(session);
	if (status == NO_ANSWER) {
		link_fail(link, err);
		console_say(&session->console,
			    "%s. The profile is here, but libraries may be missing, and %s may "
			    "still be "
			    "on the board",
			    err->text, session->directory);
	}
	return true;
}

static bool use_board(struct session *session)
{
	const struct request *request = session->plan.request;
	struct error err;

	session->link = (struct link){ .console = &session->console,
				       .ssh = request->ssh,
				       .board = request->board,
				       .patience = session->plan.patience };

	const bool is_ready = link_open(&session->link, &err) &&
			      (request->fetch ? deploy_adopt : deploy_agent)(session, &err);
	const bool is_done = is_ready && record_and_fetch(session, &err);

	link_close(&session->link);
	if (!is_done)
		console_say(&session->console, "%s", err.text);
	if (is_ready && !is_done)
		say_where_it_is(session);
	return is_done;
}

/* A program that we have interrupted has not failed, unless the leak check says so. */
static int status_of_program(struct session *session)
{
	const struct news *news = &session->link.replies.news;
	const int status = news->status;

	if (!status || (session->was_stopped && interrupts_count() &&
			!(session->plan.leaks && status == EXIT_FAILURE)))
		return EXIT_SUCCESS;
	console_say(&session->console, "%s ended with status %d",
		    session->plan.request->program.count ? "the program" : "the agent", status);
	return status <= LAST_OWN_STATUS || status > UINT8_MAX ? EXIT_FAILURE : status;
}

/* A leak check or a guard writes a file only if it finds something. */
static int explain_no_profile(struct session *session)
{
	const struct plan *plan = &session->plan;
	const struct news *news = &session->link.replies.news;
	const bool was_refused =
		news->status >= FIRST_AGENT_STATUS && news->status <= LAST_AGENT_STATUS;

	if (plan->cpu || plan->heap || was_refused) {
		console_say(
			&session->console, "nothing was recorded%s",
			plan->heap && news->status > 128
				? ": a program that is killed writes no last dump. Add --heap-every"
				: "");
		return was_refused                  ? news->status
		       : news->status == EXIT_USAGE ? EXIT_USAGE
						    : EXIT_FAILURE;
	}
	if (plan->leaks && (!news->has_ended || news->status > 128)) {
		console_say(&session->console,
			    "leaks were not checked: the check runs when the program calls exit");
		return EXIT_FAILURE;
	}
	console_say(&session->console, "the %s wrote no file, so there is nothing to report",
		    plan->leaks ? "leak check" : "guard");
	return status_of_program(session);
}

static int run(struct session *session)
{
	interrupts_catch();

	const bool is_fetched = use_board(session);
	const bool gave_up = interrupts_count() > session->link.tolerated_interrupts;

	if (gave_up && is_fetched && has_profile(session))
		console_say(&session->console, "the profile is in %s", session->plan.folder);
	if (gave_up || !is_fetched)
		return gave_up ? EXIT_INTERRUPTED : EXIT_FAILURE;
	if (!has_profile(session))
		return session->lacks_files ? EXIT_FAILURE : explain_no_profile(session);

	const int status = report_write_first(session), program = status_of_program(session);

	return status ? status : session->lacks_files ? EXIT_FAILURE : program;
}

static int refuse(const char *text)
{
	console_say(&(struct console){ 0 }, "%s. Try '" PROGRAM " --help'", text);
	return EXIT_USAGE;
}

static int serve(struct request *request)
{
	struct session session = { .pool = &request->pool };
	struct error err;
	int status = EXIT_FAILURE;

	if (!plan_init(&session.plan, request, &err))
		return refuse(err.text);
	if (!plan_make_folder(&session.plan, &err))
		console_say(&session.console, "%s", err.text);
	else
		status = report_check(&session, &err) ? run(&session) : refuse(err.text);
	/* This fails unless it is empty. */
	if (session.plan.owns_folder)
		rmdir(session.plan.folder);
	for (enum folder_sort sort = 0; sort < FOLDER_SORTS; sort++)
		RELEASE(session.files[sort]);
	RELEASE(session.search_words);
	return status;
}

int main(int argc, char **argv)
{
	struct request request;
	struct error err;
	int status = EXIT_SUCCESS;

	/* A pipe to ssh must not take the place of a standard stream that is closed. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	if (!request_parse(&request, argc, argv, &err))
		status = refuse(err.text);
	else if (request.help)
		print_help();
	else if (request.version)
		puts(PROGRAM " " CROSSPROF_VERSION);
	else
		status = serve(&request);
	request_deinit(&request);
	return flags_finish_output(PROGRAM, status);
}
