/* Leaves the report to crossprof itself, so that each of its flags and statuses means the same. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/fetch.h"
#include "elf/file.h"
#include "report/formats.h"
#include "script.h"
#include "session.h"

/* On a terminal, the top of the table should stay in view. */
#define FIRST_ROWS "--nodecount=20"

static bool is_for_search(const struct given_flag *given)
{
	return given->flag->id < 0;
}

static bool is_elf(const char *path, struct error *why)
{
	struct elf_file *file = elf_file_open(path, why);

	elf_file_close(file);
	return file;
}

static bool list_search_words(struct session *session, struct error *err)
{
	const struct request *request = session->plan.request;
	struct error why;

	EACH (given, request->for_report)
		if (is_for_search(given))
			*PUSH(session->search_words) = request_word(session->pool, given);
	EACH (binary, request->binaries) {
		if (!is_elf(*binary, &why))
			return fail(
				err,
				"%s: %s. A file before -- must be a binary on the host, and the "
				"command for the board comes after --",
				*binary, why.text);
		*PUSH(session->search_words) = *binary;
	}
	/* ./app on the board is often a stripped copy of ./app here. It is used only if it fits. */
	if (!request->binaries.count && request->program.count && **request->program.at != '/' &&
	    is_elf(*request->program.at, &why))
		*PUSH(session->search_words) =
			pool_format(session->pool, "--add_lib=%s", *request->program.at);
	return true;
}

void report_list_given(const struct session *session, string_list *words)
{
	EACH (given, session->plan.request->for_report)
		if (!is_for_search(given))
			*PUSH(*words) = request_word(session->pool, given);
	EACH (word, session->search_words)
		*PUSH(*words) = *word;
}

void report_list_inputs(const struct session *session, enum folder_sort sort, string_list *words)
{
	bool stands_alone = session->plan.owns_folder;

	EACH (word, session->search_words)
		*PUSH(*words) = *word;
	for (enum folder_sort other = 0; other < FOLDER_SORTS; other++)
		stands_alone &= other == sort || !session->files[other].count;
	if (stands_alone && session->files[sort].count > 1)
		*PUSH(*words) = session->plan.folder;
	else
		EACH (path, session->files[sort])
			*PUSH(*words) = *path;
}

/* --waits and --leaks name both what is recorded and a report. */
static void list_report_flags(const struct session *session, enum folder_sort sort,
			      string_list *words)
{
	const struct request *request = session->plan.request;
	const struct report_format *named = NULL;
	const struct report_format *by_name =
		request->output ? format_for_file(request->output) : NULL;
	const size_t before = words->count;

	EACH (given, request->for_report) {
		if (!is_for_search(given))
			*PUSH(*words) = request_word(session->pool, given);
		if (format_called(given->flag->name))
			named = format_called(given->flag->name);
	}
	if (request->output)
		*PUSH(*words) = pool_format(session->pool, "--output=%s", request->output);

	/* A gate has a report of its own. */
	const bool has_gate = request_report_flag(request, "fail-above");
	const bool chooses_waits =
		request_agent_flag(request, "waits") && !(named && named->is_of_waits);

	if (request_report_flag(request, "interactive"))
		return;
	if (chooses_waits && !has_gate)
		*PUSH(*words) = "--waits";
	else if (chooses_waits && !request_report_flag(request, "sample_index"))
		*PUSH(*words) = "--sample_index=wait";
	else if (sort == FOLDER_LEAKS && !named && !has_gate &&
		 (!by_name || by_name->write == text_write))
		*PUSH(*words) = "--leaks";
	else if (words->count == before && sort != FOLDER_BACKTRACES && isatty(STDOUT_FILENO))
		*PUSH(*words) = FIRST_ROWS;
}

static const char *find_crossprof(struct pool *pool)
{
	char own[PATH_MAX];

	return realpath("/proc/self/exe", own)
		       ? pool_format(pool, "%s/crossprof", path_directory(pool, own))
		       : "crossprof";
}

/* With no terminal as its input, it opens no prompt. Returns -1 if it cannot be started. */
static int run_crossprof(string_list *words, bool has_input, int errors, struct error *err)
{
	const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	*PUSH(*words) = NULL;

	const pid_t pid = subprocess_spawn(
		words->at, (int[]){ has_input ? STDIN_FILENO : nothing, STDOUT_FILENO, errors },
		false);

	if (pid < 0)
		fail(err, "cannot run %s: %s", *words->at, strerror(errno));
	if (nothing >= 0)
		close(nothing);
	if (pid < 0)
		return -1;

	const int status = subprocess_wait(pid);

	if (status < 0)
		return EXIT_FAILURE;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* crossprof checks its flags before it looks at the profile, which here is empty. */
static bool check_flags(struct session *session, struct error *err)
{
	const int errors = file_open_temporary((struct bytes){ 0 });
	char text[sizeof(err->text)] = "";
	string_list words = { 0 };

	if (errors < 0)
		return fail(err, "cannot make a temporary file: %s", strerror(errno));
	*PUSH(words) = find_crossprof(session->pool);
	list_report_flags(session, session->plan.leaks ? FOLDER_LEAKS : FOLDER_CPU, &words);
	*PUSH(words) = "/dev/null";

	const int status = run_crossprof(&words, false, errors, err);

	if (status == EXIT_USAGE && pread(errors, text, sizeof(text) - 1, 0) > 0) {
		char *end = strstr(text, ". Try '");

		if (end)
			*end = '\0';

		const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

		fail(err, "%s",
		     line + (starts_with(line, "crossprof: ") ? strlen("crossprof: ") : 0));
	}
	close(errors);
	RELEASE(words);
	return status >= 0 && status != EXIT_USAGE;
}

static bool check_files(struct session *session, struct error *err)
{
	const struct plan *plan = &session->plan;
	const char *output = plan->request->output, *agent = plan->request->agent;
	const char *profile = pool_format(session->pool, "%s/%s", plan->folder, plan->profile_name);

	EACH (given, plan->request->for_report) {
		const char *kind = given->flag->value ? given->flag->value : "";
		const bool is_base = strcmp(kind, "PROFILE") == 0;

		if ((is_base ? !fetch_applies(given->value) : strcmp(kind, "FILE") == 0) &&
		    access(given->value, R_OK) != 0)
			return fail(err, "%s: %s", given->value, strerror(errno));
		if (is_base && (is_same_file(given->value, profile) ||
				is_same_file(given->value, plan->folder)))
			return fail(err, "%s is the base, so the new profile must go elsewhere",
				    given->value);
	}
	if (agent && access(agent, R_OK) != 0)
		return fail(err, "%s: %s", agent, strerror(errno));
	if (output && is_directory(output))
		return fail(err, "cannot write to %s: %s", output, strerror(EISDIR));
	return !output || strcmp(output, "-") == 0 || access(output, W_OK) == 0 ||
	       access(path_directory(session->pool, output), W_OK) == 0 ||
	       fail(err, "cannot write to %s: %s", output, strerror(errno));
}

bool report_check(struct session *session, struct error *err)
{
	if (request_report_flag(session->plan.request, "symbols"))
		return fail(err, "--symbols reads addresses, and not a recording");
	return list_search_words(session, err) && check_flags(session, err) &&
	       check_files(session, err);
}

/* A crash or a leak is news, so it comes before a profile. */
static enum folder_sort choose_sort(const struct session *session)
{
	static const enum folder_sort order[] = { FOLDER_BACKTRACES, FOLDER_LEAKS, FOLDER_CPU,
						  FOLDER_HEAP };

	if (session->plan.reports_heap && session->files[FOLDER_HEAP].count)
		return FOLDER_HEAP;
	for (size_t i = 0; i < COUNT_OF(order); i++)
		if (session->files[order[i]].count)
			return order[i];
	return FOLDER_CPU;
}

static void offer(struct session *session, enum folder_sort sort, const char *what)
{
	string_list words = { 0 };

	*PUSH(words) = "crossprof";
	if (sort == FOLDER_LEAKS)
		*PUSH(words) = "--leaks";
	report_list_inputs(session, sort, &words);
	console_say(&session->console, "for %s: %s", what, script_for_user(session->pool, words));
	RELEASE(words);
}

int report_write_first(struct session *session)
{
	static const char *const names[FOLDER_SORTS] = { [FOLDER_CPU] = "the CPU profile",
							 [FOLDER_HEAP] = "the heap profile",
							 [FOLDER_LEAKS] = "the leaks",
							 [FOLDER_BACKTRACES] = "the crash" };
	const enum folder_sort sort = choose_sort(session);
	string_list words = { 0 };
	struct error err;

	*PUSH(words) = find_crossprof(session->pool);
	list_report_flags(session, sort, &words);
	report_list_inputs(session, sort, &words);
	console_clear(&session->console);

	const int status =
		run_crossprof(&words, request_report_flag(session->plan.request, "interactive"),
			      STDERR_FILENO, &err);

	if (status < 0)
		console_say(&session->console, "%s", err.text);
	offer(session, sort, "more reports");
	for (enum folder_sort other = 0; other < FOLDER_SORTS; other++)
		if (other != sort && names[other] && session->files[other].count)
			offer(session, other, names[other]);
	RELEASE(words);
	return status < 0 ? EXIT_FAILURE : status;
}
