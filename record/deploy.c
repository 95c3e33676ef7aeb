/* Gets the right agent onto the board. */
#include <fnmatch.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agents.h"
#include "base/file.h"
#include "base/text.h"
#include "script.h"
#include "session.h"

#define DIRECTORY_PREFIX "crossprof-"
#define HEX_BYTE "[0-9a-f][0-9a-f]"
#define DIRECTORY_PATTERN DIRECTORY_PREFIX HEX_BYTE HEX_BYTE HEX_BYTE HEX_BYTE
/* For the agent, and the start of a profile. */
#define LEAST_ROOM (512 << 10)
#define PIECE 8192
#define MAX_COMPLAINT 160

struct board {
	const char *machine; /* From uname, or empty. */
	struct abi kernel, program;
};

static bool check_shell(struct session *session, struct error *err)
{
	struct link *link = &session->link;
	const char *wanted = session->plan.request->working_directory;
	struct bytes absent;

	if (link_ask_for(link, &absent, "echo $(list_absent_commands)") == NO_ANSWER)
		return link_fail(link, err);
	if (absent.size > 1)
		return fail(err, "%s lacks these commands, which busybox can provide: %.*s",
			    link->board, (int)absent.size - 1, absent.data);
	if (!wanted)
		return true;

	const int status = link_ask(link, NULL,
				    pool_format(session->pool, "CDPATH='' cd -- %s 2>/dev/null",
						script_word(session->pool, wanted)));

	return status == NO_ANSWER
		       ? link_fail(link, err)
		       : !status || fail(err, "%s has no directory %s", link->board, wanted);
}

static struct abi ask_abi(struct session *session, const char *program)
{
	struct bytes start;

	link_ask_for(
		&session->link, &start,
		pool_format(session->pool, "show_program %s", script_word(session->pool, program)));
	return abi_of_program(start);
}

/* A board can have several userlands, so the program decides. For a script, the shell does. */
static struct board inspect(struct session *session)
{
	const struct request *request = session->plan.request;
	const char *pids = request_agent_flag(request, "pid");
	struct board board = { 0 };
	struct bytes name;

	link_ask_for(&session->link, &name, "uname -m 2>/dev/null");
	board.machine =
		pool_intern_bytes(session->pool, name.data, strcspn((const char *)name.data, "\n"));
	board.kernel = abi_of_kernel(board.machine);
	if (pids)
		board.program = ask_abi(session, pool_format(session->pool, "/proc/%ld/exe",
							     strtol(pids, NULL, 10)));
	else if (request->program.count)
		board.program = ask_abi(session, *request->program.at);
	if (!board.program.machine)
		board.program = ask_abi(session, "sh");
	if (!*board.machine)
		board.kernel = board.program;
	if (!abi_is_related(board.kernel, board.program))
		board.program = board.kernel;
	return board;
}

static bool list_agents(struct session *session, const struct board *board, struct search *search,
			agent_list *agents, struct error *err)
{
	const char *advice = abi_build_advice(session->pool, board->program);
	const char *needs_library = session->plan.needs_library;

	if (session->plan.request->agent) {
		*PUSH(*agents) = (struct agent){ session->plan.request->agent, true };
		return true;
	}
	if (!advice)
		return fail(err,
			    "%s: there is no agent for its processor (%s). The agents are for "
			    "little-endian ARM, aarch64 and x86-64",
			    session->link.board, *board->machine ? board->machine : "unknown");
	if (needs_library && board->program.libc == LIBC_OTHER)
		return fail(err, "--%s needs a program that uses glibc or musl", needs_library);
	agents_list(search, board->kernel, board->program, agents);
	while (needs_library && agents->count && !agents->at[agents->count - 1].can_preload)
		agents->count--;
	return agents->count ||
	       fail(err, "%s needs the agent for %s, which is not built. %s", session->link.board,
		    abi_name(session->pool, board->program), advice);
}

static void list_places(struct session *session, string_list *places)
{
	const char *named = session->plan.request->board_directory;
	struct bytes usual;

	if (named) {
		*PUSH(*places) = named;
		return;
	}
	link_ask_for(&session->link, &usual,
		     "printf '%s\\n' \"$TMPDIR\" /tmp /var/tmp /dev/shm /run /var/run "
		     "\"$XDG_RUNTIME_DIR\" \"$HOME\" /data");
	split_into(session->pool, (const char *)usual.data, '\n', places);
}

static bool make_directory(struct session *session, struct error *err)
{
	static const char *const problems[] = { "not writable", "full", "noexec" };
	struct pool *pool = session->pool;
	string_list places = { 0 };
	const char *tried = "";
	uint8_t random[4] = { 0 };

	(void)!getentropy(random, sizeof(random));
	list_places(session, &places);
	EACH (place, places) {
		struct bytes path;
		const int status = link_ask_for(
			&session->link, &path,
			pool_format(pool, "settle_in %s " DIRECTORY_PREFIX "%s %d",
				    script_word(pool, *place),
				    hex_of(pool, (struct bytes){ random, sizeof(random) }),
				    LEAST_ROOM));

		if (!status)
			session->directory = pool_intern(pool, (const char *)path.data);
		if (status <= 0)
			break;
		tried = pool_format(pool, "%s%s%s (%s)", tried, *tried ? ", " : "", *place,
				    problems[MIN((size_t)status, COUNT_OF(problems)) - 1]);
	}
	RELEASE(places);
	if (!link_is_up(&session->link))
		return link_fail(&session->link, err);
	return session->directory ||
	       fail(err,
		    "%s has no place for the agent: %s. Name a directory that is writable, allows "
		    "execution and has %d KiB free with --board-dir. Root can make one with `mount "
		    "-t "
		    "tmpfs tmpfs /mnt`",
		    session->link.board, tried, LEAST_ROOM >> 10);
}

static bool copy(struct session *session, const char *path, struct error *err)
{
	struct link *link = &session->link;
	byte_buffer agent = { 0 };

	if (!file_read(path, &agent, err)) {
		RELEASE(agent);
		return false;
	}
	console_status(&session->console, "copying the agent");
	link_send(link, "true >\"$agent\"");
	for (size_t at = 0; at < agent.count; at += PIECE) {
		char *format = script_printf_format(
			(struct bytes){ agent.at + at, MIN(PIECE, agent.count - at) });

		link_send(link, "append %s", format);
		free(format);
	}

	const int status = link_ask(
		link, NULL, pool_format(session->pool, "has_size \"$agent\" %zu", agent.count));

	RELEASE(agent);
	if (status == NO_ANSWER)
		return link_fail(link, err);
	return !status || fail(err, "%s: the agent did not arrive whole in %s, which may be full",
			       link->board, session->directory);
}

/* Returns null if it runs, and otherwise what the board says. A loader may warn and go on. */
static const char *try_agent(struct session *session)
{
	struct bytes output;
	const int status =
		link_ask_for(&session->link, &output, "{ \"$agent\" --version </dev/null; } 2>&1");
	const char *text = (const char *)output.data;

	if (starts_with(text, "crossprof-agent ") || strstr(text, "\ncrossprof-agent "))
		return NULL;
	return pool_format(session->pool, "status %d%s%.*s", status, *text ? ", " : "",
			   (int)MIN(strcspn(text, "\n"), MAX_COMPLAINT), text);
}

/* Only a try shows whether the processor has the instructions that an agent was built for. */
static bool install(struct session *session, const struct board *board, agent_list agents,
		    struct error *err)
{
	const char *advice = abi_build_advice(session->pool, board->program);

	EACH (agent, agents) {
		if (!copy(session, agent->path, err))
			return false;

		const char *complaint = try_agent(session);

		if (complaint) {
			fail(err,
			     "%s does not run on %s (%s): %s. Build it with the board's own "
			     "toolchain, as in `make agent CROSS_COMPILE=PREFIX`, and name that "
			     "one "
			     "with --agent",
			     agent->path, session->link.board, board->machine, complaint);
			continue;
		}
		if (!agent->can_preload && !session->plan.is_outside) {
			console_say(&session->console,
				    "no agent can be loaded into a program for %s, so it is "
				    "sampled from "
				    "outside. %s",
				    abi_name(session->pool, board->program),
				    board->program.libc == LIBC_OTHER ? "" : advice);
			session->plan.is_outside = true;
		}
		return true;
	}
	if (!link_is_up(&session->link))
		link_fail(&session->link, err);
	return false;
}

bool deploy_agent(struct session *session, struct error *err)
{
	struct search search = { 0 };
	agent_list agents = { 0 };

	if (!check_shell(session, err))
		return false;

	const struct board board = inspect(session);
	const bool deployed = (link_is_up(&session->link) || link_fail(&session->link, err)) &&
			      list_agents(session, &board, &search, &agents, err) &&
			      make_directory(session, err) && install(session, &board, agents, err);

	RELEASE(agents);
	search_deinit(&search);
	return deployed;
}

bool deploy_adopt(struct session *session, const char *directory, struct error *err)
{
	while (*directory &&
	       (!*path_name(directory) || strcmp(path_name(directory), "files") == 0) &&
	       strcmp(directory, "/") != 0)
		directory = path_directory(session->pool, directory);

	/* It is removed in the end, so it must be one of ours. */
	const bool is_ours = fnmatch(DIRECTORY_PATTERN, path_name(directory), 0) == 0;
	const int status = !is_ours ? EXIT_FAILURE
				    : link_ask(&session->link, NULL,
					       pool_format(session->pool, "adopt %s",
							   script_word(session->pool, directory)));

	if (status == NO_ANSWER)
		return link_fail(&session->link, err);
	if (status)
		return fail(err, "%s has no recording in %s", session->link.board, directory);
	session->directory = directory;
	session->was_adopted = true;
	return true;
}
