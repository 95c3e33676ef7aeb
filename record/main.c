/* crossprof-record: copies the agent, records, fetches and reports, through the user's ssh. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "interrupts.h"
#include "session.h"

#define EXIT_INTERRUPTED (128 + SIGINT)
/* crossprof's statuses up to this one keep their meanings, so a program's must not look alike. */
#define LAST_OWN_STATUS 4
/* The agent's, if it could not run the program. */
#define FIRST_AGENT_STATUS 125
#define LAST_AGENT_STATUS 127
/* From the board's `tidy`. */
#define STILL_CHECKED 2

static void print_help(void)
{
	puts("Usage: " PROGRAM " [USER@]BOARD [options] [BINARY...] -- PROGRAM [ARGS...]\n"
	     "       " PROGRAM " [USER@]BOARD [options] [BINARY...] --pid PID[,PID]\n"
	     "       " PROGRAM " [USER@]BOARD [options] [BINARY...] --all\n\n"
	     "Records on the board through ssh, fetches the profile and the libraries that it "
	     "needs,\n"
	     "and writes a report. Ctrl-C stops the recording, and still reports.\n"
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

/* Returns false if the profile, or a part of it, could not be fetched. */
static bool record_and_fetch(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	bool is_fetched =
		(session->plan.request->fetch ? collect_settle : run_recording)(session, err) &&
		collect_profiles(session, err);

	if (!is_fetched && rescue_is_due(session))
		is_fetched = rescue_reconnect(session, err) && collect_profiles(session, err);
	if (!is_fetched)
		return false;
	libraries_pull(session);

	const int status = link_ask(link, NULL, "tidy");

	if (status == STILL_CHECKED)
		console_say(&session->console,
			    "the program is still being checked, so its directory stays until it "
			    "ends. After that, it stays only if something was found");
	if (status > 0)
		rescue_advise(session);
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
			      (request->fetch ? deploy_adopt(session, request->fetch, &err)
					      : deploy_agent(session, &err));

	if (is_ready && !request->fetch)
		earlier_put_aside(session);

	const bool is_done = is_ready && record_and_fetch(session, &err);

	link_close(&session->link);
	if (!is_done)
		console_say(&session->console, "%s", err.text);
	if (!is_done && !session->link.replies.news.has_ended)
		run_mention_program(session);
	if (is_ready && !is_done)
		rescue_advise(session);
	return is_done;
}

/* These have the same numbers on every board and on the host. */
static bool is_crash(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGABRT;
}

/* A program that we have interrupted has not failed, unless the leak check says so. */
static int status_of_program(struct session *session)
{
	const struct news *news = &session->link.replies.news;
	const int status = news->status;

	/* The status is lost with the link, but the check writes a file only if it finds leaks. */
	if (!status && session->files[FOLDER_LEAKS].count && session->was_adopted)
		return EXIT_FAILURE;
	if (!status || (session->was_stopped && interrupts_count() &&
			!(session->plan.leaks && status == EXIT_FAILURE)))
		return EXIT_SUCCESS;
	console_say(&session->console, "%s ended with status %d%s",
		    session->plan.request->program.count ? "the program" : "the agent", status,
		    is_crash(status - 128) && !session->files[FOLDER_BACKTRACES].count
			    ? ", as after a crash. For the stack of the next one, run "
			      "`crossprof-agent --catch-crashes DIR` on the board"
			    : "");
	return status <= LAST_OWN_STATUS || status > UINT8_MAX ? EXIT_FAILURE : status;
}

/* Both habits come from other tools: a command line for a shell, and a program on the host. */
static const char *advice_for_absent(const struct request *request)
{
	const char *name = request->program.count ? *request->program.at : "";

	if (strchr(name, '/') && access(name, X_OK) == 0)
		return ". The program must be on the board, and is not copied there. A relative "
		       "path starts at --cwd, or at the login's directory";
	if (strpbrk(name, " =~$|;*"))
		return ". No shell reads the command, so give each word by itself and variables "
		       "with --env, or use -- sh -c '...'";
	return "";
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
			: news->status == LAST_AGENT_STATUS ? advice_for_absent(plan->request)
							    : "");
		return was_refused                  ? news->status
		       : news->status == EXIT_USAGE ? EXIT_USAGE
						    : EXIT_FAILURE;
	}
	if (plan->leaks && session->was_adopted) {
		console_say(&session->console,
			    "the leak check wrote no file, but it may not have run: the program's "
			    "status was lost with the connection");
		return EXIT_FAILURE;
	}
	if (plan->leaks && (!news->has_ended || news->status > 128)) {
		console_say(&session->console,
			    "leaks were not checked: the check runs when the program calls exit");
		return EXIT_FAILURE;
	}
	if (plan->leaks && (!news->has_clean_check || news->has_failed_check)) {
		console_say(&session->console,
			    "there is no result from the leak check. It runs when the program "
			    "calls exit, and prints its result on standard error");
		return request_report_flag(plan->request, "fail-above") ||
				       request_report_flag(plan->request, "strict")
			       ? EXIT_FAILURE
			       : status_of_program(session);
	}
	console_say(&session->console, "%s, so there is nothing to report",
		    plan->leaks ? "the leak check found no leaks" : "the guard wrote no file");
	return status_of_program(session);
}

/* An earlier run's report must not be taken for this one's. */
static int end_without_report(struct session *session)
{
	const char *output = session->plan.request->output;
	const int status = session->lacks_files ? EXIT_FAILURE : explain_no_profile(session);
	struct stat file;

	if (output && stat(output, &file) == 0 && S_ISREG(file.st_mode) && file.st_size)
		console_say(&session->console, "%s is unchanged, and is not from this run", output);
	return status;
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
		return end_without_report(session);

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
