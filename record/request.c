#include "request.h"

#include <string.h>

#include "base/text.h"
#include "cli/option_flags.h"
#include "launcher/flag_table.h"

#define HELP_COLUMN 32

/* Above the ids of crossprof's flags. For the first three, `detail` is a member's offset. */
enum {
	OWN_TEXT = 1000,
	OWN_LIST,
	OWN_SWITCH,
	OWN_OUTPUT,
	AGENT_FLAG, /* `detail` is its index in the agent's table. */
};

#define SETS(kind, member) OWN_##kind, offsetof(struct request, member)

/* A name means the first flag that has it: ours, then the agent's, and then crossprof's. */
static const struct flag own_flags[] = {
	{ "o", "FILE", "write the report to FILE; a FILE.prof gets the profile instead", OWN_OUTPUT,
	  0 },
	{ "output", "FILE", NULL, OWN_OUTPUT, 0 },
	{ "save", "DIR", "keep the profile in DIR (default: a new NAME-DATE-TIME)",
	  SETS(TEXT, save) },
	{ "ssh", "COMMAND", "how to reach the board, such as 'ssh -p 2222'", SETS(TEXT, ssh) },
	{ "cwd", "DIR", "the program's working directory (default: the login's)",
	  SETS(TEXT, working_directory) },
	{ "env", "NAME=VALUE", "a variable for the program and the agent (repeatable)",
	  SETS(LIST, variables) },
	{ "board-dir", "DIR", "a place on the board that is writable and allows execution",
	  SETS(TEXT, board_directory) },
	{ "agent", "FILE", "the crossprof-agent to copy, instead of choosing one",
	  SETS(TEXT, agent) },
	{ "cache", "DIR", "the store of pulled libraries (~/.cache/crossprof-record)",
	  SETS(TEXT, cache) },
	{ "timeout", "SECONDS", "how long a silent link is waited for (30)", SETS(TEXT, timeout) },
	{ "fetch", "DIR", "record nothing, and fetch what a lost link left in DIR",
	  SETS(TEXT, fetch) },
	{ "help", NULL, "print this", SETS(SWITCH, help) },
	{ "h", NULL, NULL, SETS(SWITCH, help) },
	{ "version", NULL, "print the version", SETS(SWITCH, version) },
};

static void know_flags(struct command_line *line)
{
	flags_know(line, own_flags, COUNT_OF(own_flags));
	for (size_t i = 0; i < flag_count; i++) {
		const struct flag flag = { flags[i].name, flags[i].value, flags[i].help, AGENT_FLAG,
					   (int)i };

		*PUSH(line->known) = flag;
		/* pprof's name for it. */
		if (flags[i].letter == 'd')
			*PUSH(line->known) =
				(struct flag){ "seconds", flag.value, NULL, flag.id, flag.detail };
	}
	options_know(line);
}

static const struct flag *flag_named(const struct command_line *line, const char *name)
{
	return flags_find(line, name, &(struct error){ "" });
}

/* Adds the long forms of the agent's letters, as in -ad5. False, with nothing
 * added, if they are not its letters. */
static bool spell_out(struct request *request, const char *letters, string_list *words)
{
	const size_t before = words->count;

	for (const char *at = letters; *at; at++) {
		const struct agent_flag *flag = flags;

		while (flag < flags + flag_count && (flag->letter != *at || *at < FIRST_LETTER))
			flag++;
		if (flag == flags + flag_count) {
			words->count = before;
			return false;
		}
		if (flag->value && at[1]) {
			*PUSH(*words) = pool_format(&request->pool, "--%s=%s", flag->name,
						    at + 1 + (at[1] == '='));
			break;
		}
		*PUSH(*words) = pool_format(&request->pool, "--%s", flag->name);
	}
	return true;
}

/* A mistyped word such as -flamegrpah or -cumm must not pass for a letter with a value. */
static bool looks_like_name(const char *word)
{
	return strlen(word) > 3 && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz_-")] &&
	       *word != 'e' && strcmp(word, "cuser") != 0 && strcmp(word, "ccpu") != 0;
}

/* Turns the agent's ways of writing flags into crossprof's, up to the word `--`. */
static char **translate(struct request *request, char **argv, string_list *words)
{
	bool takes_pids = false;

	for (; *argv && strcmp(*argv, "--") != 0; argv++) {
		const char *word = *argv;

		if (*word != '-' || !word[1]) {
			/* As in --pid 12 34. */
			takes_pids &= *word && !word[strspn(word, "0123456789")];
			*PUSH(*words) =
				takes_pids ? pool_format(&request->pool, "--pid=%s", word) : word;
			continue;
		}
		if (word[1] == '-' || flag_named(&request->line, word + 1) ||
		    looks_like_name(word + 1) || !spell_out(request, word + 1, words))
			*PUSH(*words) = word;
		word = words->at[words->count - 1];

		const struct flag *flag = flag_named(&request->line, word + 1 + (word[1] == '-'));

		takes_pids = flag && strcmp(flag->name, "pid") == 0;
		if (!flag || !flag->value || strchr(word, '='))
			continue;
		/* The dumps need no name here. */
		if (strcmp(flag->name, "heap") == 0 && (!argv[1] || *argv[1] == '-'))
			*PUSH(*words) = "";
		else if (argv[1] && strcmp(argv[1], "--") != 0)
			*PUSH(*words) = *++argv;
	}
	return argv + (*argv != NULL);
}

static bool take_agent_flag(struct request *request, const struct given_flag *given,
			    struct error *err)
{
	const struct agent_flag *flag = &flags[given->flag->detail];
	const char *value = given->value;

	if (flag->letter == CATCH_CRASHES)
		return fail(err,
			    "--catch-crashes changes the board's settings and records nothing. "
			    "Install crossprof-agent on the board, and run it there");
	if (value && flag->letter != 'H' &&
	    (!*value || (flag->allowed && value[strspn(value, flag->allowed)])))
		return fail(err, "--%s takes %s, not '%s'", flag->name, flag->value, value);
	*PUSH(request->for_agent) =
		(struct given_flag){ flag_named(&request->line, flag->name), value };
	return true;
}

static bool take_flag(struct request *request, const struct given_flag *given, struct error *err)
{
	const struct flag *flag = given->flag;
	const char *value = given->value;

	if (flag->id == AGENT_FLAG)
		return take_agent_flag(request, given, err);
	if (flag->id < OWN_TEXT) {
		*PUSH(request->for_report) = *given;
		return true;
	}

	void *member = (char *)request + flag->detail;

	if (flag->id == OWN_SWITCH) {
		*(bool *)member = true;
		return true;
	}
	if (flag->id == OWN_LIST)
		*PUSH(*(string_list *)member) = value;
	else if (flag->id == OWN_TEXT)
		*(const char **)member = value;
	else if (ends_with(value, ".prof") || ends_with(value, ".backtrace"))
		request->profile = value;
	else
		request->output = value;
	return value[strspn(value, " ")] || fail(err, "--%s needs %s", flag->name, flag->value);
}

static bool take_operands(struct request *request, struct error *err)
{
	EACH (operand, request->line.operands) {
		if (request->board)
			*PUSH(request->binaries) = *operand;
		else
			request->board = *operand;
	}
	/* As in --heap BOARD -- PROGRAM. */
	EACH (given, request->for_agent) {
		if (!request->board && strcmp(given->flag->name, "heap") == 0) {
			request->board = given->value;
			given->value = "";
		}
	}
	if (!request->board || !*request->board)
		return fail(err, "no board was given");
	return *request->board != '-' || fail(err, "%s: not the name of a board", request->board);
}

/* Shells leave the tilde in --cache=~/x as it is. */
static void expand_host_paths(struct request *request)
{
	const char **paths[] = { &request->cache, &request->save, &request->agent,
				 &request->profile, &request->output };
	const char *home = getenv("HOME");

	for (size_t i = 0; home && i < COUNT_OF(paths); i++)
		if (*paths[i] && starts_with(*paths[i], "~/"))
			*paths[i] = pool_format(&request->pool, "%s%s", home, *paths[i] + 1);
}

bool request_parse(struct request *request, int argc, char **argv, struct error *err)
{
	string_list words = { 0 };

	*request = (struct request){ .ssh = DEFAULT_SSH, .timeout = DEFAULT_TIMEOUT };
	know_flags(&request->line);
	*PUSH(words) = "";
	for (char **rest = translate(request, argv + (argc > 0), &words); *rest; rest++)
		*PUSH(request->program) = *rest;

	bool parsed = flags_parse(&request->line, (int)words.count, (char **)words.at, err);

	RELEASE(words);
	EACH (given, request->line.flags)
		parsed = parsed && take_flag(request, given, err);
	expand_host_paths(request);
	return parsed && (request->help || request->version || take_operands(request, err));
}

void request_deinit(struct request *request)
{
	RELEASE(request->binaries);
	RELEASE(request->program);
	RELEASE(request->variables);
	RELEASE(request->for_agent);
	RELEASE(request->for_report);
	command_line_deinit(&request->line);
	pool_deinit(&request->pool);
}

static const char *last_value(const struct given_flag *given, size_t count, const char *name)
{
	while (count--)
		if (strcmp(given[count].flag->name, name) == 0)
			return given[count].value ? given[count].value : "";
	return NULL;
}

const char *request_agent_flag(const struct request *request, const char *name)
{
	return last_value(request->for_agent.at, request->for_agent.count, name);
}

const char *request_report_flag(const struct request *request, const char *name)
{
	return last_value(request->for_report.at, request->for_report.count, name);
}

const char *request_variable_of(const struct given_flag *given)
{
	return flags[given->flag->detail].variable;
}

const char *request_word(struct pool *pool, const struct given_flag *given)
{
	return pool_format(pool, "--%s%s%s", given->flag->name, given->value ? "=" : "",
			   given->value ? given->value : "");
}

static void print_agent_flag(const struct agent_flag *flag)
{
	const char letter[] = { '-', flag->letter, ',', ' ', '\0' };
	const int width =
		printf("  %s--%s %s", flag->letter < FIRST_LETTER ? "" : letter, flag->name,
		       flag->letter == 'H' ? "[PREFIX]"
		       : flag->value       ? flag->value
					   : "");

	printf("%*s", MAX(HELP_COLUMN - width, 2), "");
	for (const char *at = flag->help; *at; at++) {
		putchar(*at);
		if (*at == '\n')
			fputs("\t\t\t\t", stdout);
	}
	putchar('\n');
}

/* It leaves out the flags whose names mean another one here, and --symbols, which needs no
 * profile. */
static void print_report_flags(const struct command_line *line, struct pool *pool)
{
	struct memory_stream stream;
	string_list rows = { 0 };

	options_print_help(memory_stream_open(&stream));
	memory_stream_end(&stream);
	split_into(pool, stream.text, '\n', &rows);
	EACH (row, rows) {
		const char *name = *row + strspn(*row, " -");
		const struct flag *flag =
			flag_named(line, pool_intern_bytes(pool, name, strcspn(name, " ")));

		if (**row != ' ')
			printf("\n%s\n", *row);
		else if (!flag || (flag->id < OWN_TEXT && strcmp(flag->name, "symbols") != 0))
			puts(*row);
	}
	RELEASE(rows);
	free(stream.text);
}

void request_print_help(void)
{
	struct command_line line = { 0 };
	struct pool pool = { 0 };

	know_flags(&line);
	puts("\nThe board, and the files:");
	flags_print_help(stdout, own_flags, COUNT_OF(own_flags));
	puts("\nRecording:");
	for (const struct agent_flag *flag = flags; flag < flags + flag_count; flag++)
		if (flag_named(&line, flag->name)->id == AGENT_FLAG &&
		    flag->letter != CATCH_CRASHES)
			print_agent_flag(flag);
	print_report_flags(&line, &pool);
	command_line_deinit(&line);
	pool_deinit(&pool);
}
