/* Gets a recording that a closed link has left on the board, or tells the user how to. */
#include <string.h>

#include "interrupts.h"
#include "script.h"
#include "session.h"

static void add_option(string_list *words, const char *name, const char *value, const char *usual)
{
	if (!value || strcmp(value, usual) == 0)
		return;
	*PUSH(*words) = name;
	*PUSH(*words) = value;
}

/* The command keeps every option that concerns the host, so it gives the same files and status. */
void rescue_advise(struct session *session)
{
	const struct request *request = session->plan.request;
	string_list words = { 0 };

	*PUSH(words) = PROGRAM;
	*PUSH(words) = request->board;
	add_option(&words, "--ssh", request->ssh, DEFAULT_SSH);
	add_option(&words, "--timeout", request->timeout, DEFAULT_TIMEOUT);
	add_option(&words, "--cache", request->cache, "");
	add_option(&words, "--save", request->save, "");
	add_option(&words, "--heap", request_agent_flag(request, "heap"), "");
	add_option(&words, "-o", request->profile, "");
	add_option(&words, "-o", request->output, "");
	if (request_agent_flag(request, "waits"))
		*PUSH(words) = "--waits";
	report_list_given(session, &words);
	add_option(&words, "--fetch", session->directory, "");
	console_say(&session->console,
		    "what was recorded is on the board, in %s/files. To fetch it and report: %s",
		    session->directory, script_for_user(session->pool, words));
	RELEASE(words);
}

/*
 * ssh cannot be shielded from SIGTERM and SIGHUP. Its children would inherit that, and in a process
 * group of its own it could not ask for a password.
 */
bool rescue_is_due(const struct session *session)
{
	return interrupts_count() == 1 && session->link.tolerated_interrupts == 1 &&
	       session->link.has_closed;
}

bool rescue_reconnect(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	const struct news before = link->replies.news;

	console_say(&session->console,
		    "ssh has ended too, so a new connection fetches the profile");
	link_close(link);
	*link = (struct link){ .console = link->console,
			       .ssh = link->ssh,
			       .board = link->board,
			       .patience = link->patience,
			       .tolerated_interrupts = link->tolerated_interrupts };
	for (enum folder_sort sort = 0; sort < FOLDER_SORTS; sort++)
		session->files[sort].count = 0;
	session->lacks_files = false;
	if (!link_open(link, err) || !deploy_adopt(session, session->directory, err))
		return false;
	link->replies.news = before;
	/* The board stopped the recording when the first link closed, and discards the output. */
	link->replies.news.is_abandoned = link->replies.news.is_drained = true;
	return run_finish_adopted(session, err);
}
