#include "cli/prompt.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/deliver.h"
#include "cli/editor.h"
#include "cli/option_flags.h"

#define TOP_ROWS "10"

static const char help[] =
	"Commands:\n"
	"  top [N]          the N costliest functions (10); text shows all\n"
	"  list REGEX       annotated source\n"
	"  disasm REGEX     annotated instructions\n"
	"  peek REGEX       callers and callees; tree shows them for all\n"
	"  compare          with --base, each function before and after\n"
	"  processes, threads, modules  the cost of each\n"
	"  waits, locks     time off the CPU; sample_index=wait turns the others to it too\n"
	"  backtrace, stack-use  the threads' stacks in a crash; how full the stacks are\n"
	"  web, gv, evince  show the call graph\n"
	"  html >FILE       write any report that --help lists, such as flamegraph, svg or "
	"callgrind\n"
	"  focus REGEX      from now on, only stacks that match; with no REGEX, all stacks\n"
	"  ignore, hide, process, thread, nodecount...  set other flags the same way, or as "
	"NAME=VALUE\n"
	"  cum, lines...    turn a flag on; cum=false turns it off\n"
	"  options          show what is set\n"
	"  help, quit\n"
	"Arguments apply to one command only: REGEX focuses, -REGEX ignores, and --cum or any "
	"other\n"
	"flag works too. Tab completes commands and names, and the arrow keys recall earlier "
	"lines.\n";

struct prompt {
	struct inputs *inputs;
	struct command_line *line;
	struct pool pool;
	string_list commands, names;
};

/* A typed command, translated into flags. */
struct command {
	const struct report_format *format; /* Null for a setting. */
	string_list words;                  /* The flags, in the form of argv. */
	const char *focus, *ignore;
};

static int by_text(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/*
 * Collects the words that Tab completes. A function's name is escaped to one word, which works as a
 * pattern.
 */
static void collect_words(struct prompt *prompt)
{
	static const char *const own[] = { "options", "quit" };
	struct map seen = { 0 };

	for (size_t i = 0; i < COUNT_OF(own); i++)
		*PUSH(prompt->commands) = own[i];
	EACH (flag, prompt->line->known)
		if (flag->help && flag->name[1] && !options_is_fixed(flag))
			*PUSH(prompt->commands) = flag->name;
	EACH (function, prompt->inputs->profile.functions) {
		const char *name = text_visible(&prompt->pool, function->name, " ()[]{}*+?|^$\\");

		if (!map_slot(&seen, (uintptr_t)name, 0)->number++)
			*PUSH(prompt->names) = name;
	}
	SORT(prompt->commands, by_text);
	SORT(prompt->names, by_text);
	map_deinit(&seen);
}

static void add_flag(struct prompt *prompt, struct command *command, const char *name,
		     const char *value)
{
	*PUSH(command->words) =
		pool_format(&prompt->pool, "--%s%s%s", name, value ? "=" : "", value ? value : "");
}

static const char *either(struct prompt *prompt, const char *pattern, const char *other)
{
	return pattern ? pool_format(&prompt->pool, "%s|%s", pattern, other) : other;
}

static bool is_number(const char *word)
{
	return *word && !word[strspn(word, "0123456789")];
}

static void add_arguments(struct prompt *prompt, struct command *command, string_list words,
			  size_t first)
{
	for (size_t i = first; i < words.count; i++) {
		const char *word = words.at[i];

		if (*word == '>' && (word[1] || i + 1 < words.count))
			add_flag(prompt, command, "o", word[1] ? word + 1 : words.at[++i]);
		else if (is_number(word))
			add_flag(prompt, command, "nodecount", word);
		else if (starts_with(word, "--") || strcmp(word, "-cum") == 0 ||
			 strcmp(word, "-lines") == 0)
			*PUSH(command->words) = word;
		else if (*word == '-' && word[1])
			command->ignore = either(prompt, command->ignore, word + 1);
		else if (command->format->is_for_files)
			add_flag(prompt, command, "o", word);
		else
			command->focus = either(prompt, command->focus, word);
	}
	if (command->focus)
		add_flag(prompt, command, "focus", command->focus);
	if (command->ignore)
		add_flag(prompt, command, "ignore", command->ignore);
}

static bool is_set(const struct command_line *line, const char *name)
{
	EACH (given, line->flags)
		if (strcmp(given->flag->name, name) == 0)
			return true;
	return false;
}

static bool translate(struct prompt *prompt, const char *text, struct command *command,
		      struct error *err)
{
	size_t length = strcspn(text, " =");
	const char *name = pool_intern_bytes(&prompt->pool, text, length), *rest = text + length;
	const char *count = starts_with(name, "top") && is_number(name + 3) ? name + 3 : NULL;
	string_list words = { 0 };

	rest += strspn(rest, " =");
	name = count ? "top" : name;
	command->format = format_called(name);
	*PUSH(command->words) = "";
	if (!command->format) {
		const struct flag *flag = flags_find(prompt->line, name, err);

		if (!flag)
			return fail(err, "there is no command '%s'; try 'help'", name);
		add_flag(prompt, command, name, *rest || flag->value ? rest : NULL);
		return true;
	}
	split_into(&prompt->pool, rest, ' ', &words);
	if (command->format->subject && !words.count)
		return fail(err, "%s needs a pattern, as in: %s main", name, name);
	add_flag(prompt, command, name, command->format->subject ? *words.at : NULL);
	if (count || (strcmp(name, "top") == 0 && !is_set(prompt->line, "nodecount")))
		add_flag(prompt, command, "nodecount", count ? count : TOP_ROWS);
	add_arguments(prompt, command, words, command->format->subject != NULL);
	RELEASE(words);
	return true;
}

/* An HTML report or a picture is of no use on the terminal, so it goes to a new, numbered file. */
static void choose_file(struct prompt *prompt, struct options *options)
{
	const char *extensions = options->format->extensions;

	if (options->output || !extensions || options->format->is_for_terminal ||
	    !isatty(STDOUT_FILENO))
		return;
	for (unsigned number = 1; !options->output || access(options->output, F_OK) == 0; number++)
		options->output = pool_format(&prompt->pool, "profile%03u%s%.*s", number,
					      *extensions == '.' ? "" : ".",
					      (int)strcspn(extensions, " "), extensions);
}

static bool run_report(struct prompt *prompt, struct options *options, struct error *err)
{
	choose_file(prompt, options);
	if (!deliver_prepare(options, err) || !deliver(prompt->inputs, options, err))
		return false;
	if (options->output && !options->separate_threads)
		notice(&prompt->inputs->notices, "wrote %s", options->output);
	return true;
}

/* Works on a copy of the flags, which is kept only if the command is a valid setting. */
static bool run_command(struct prompt *prompt, const struct command *command, struct error *err)
{
	struct command_line trial = { .known = prompt->line->known };
	struct notices repeated = { 0 };
	struct options options = { 0 };

	EACH (given, prompt->line->flags)
		*PUSH(trial.flags) = *given;

	bool done = flags_parse(&trial, (int)command->words.count, (char **)command->words.at, err);

	for (size_t i = 1; done && i < command->words.count; i++) {
		const struct flag *flag = flags_find(
			&trial, command->words.at[i] + strspn(command->words.at[i], "-"), err);

		done = !flag || !options_is_fixed(flag) ||
		       fail(err, "%s acts as the profile is read; start crossprof again with --%s",
			    flag->name, flag->name);
	}
	done = done && options_read(&options, &trial, false, &repeated, err) &&
	       (!command->format || run_report(prompt, &options, err));
	if (done && !command->format) {
		prompt->line->flags.count = 0;
		EACH (given, trial.flags)
			*PUSH(prompt->line->flags) = *given;
	}
	notices_drop(&repeated);
	options_deinit(&options);
	RELEASE(trial.flags);
	RELEASE(trial.operands);
	return done;
}

static void print_settings(const struct command_line *line)
{
	EACH (given, line->flags) {
		bool replaced = given->value && !*given->value;

		for (const struct given_flag *later = given + 1;
		     later < line->flags.at + line->flags.count; later++)
			replaced |=
				(later->flag == given->flag && !options_is_fixed(given->flag)) ||
				options_exclude(later->flag, given->flag);
		if (replaced)
			continue;
		printf("%s%s", given->flag->name, given->value ? "=" : "");
		text_print(stdout, given->value ? given->value : "", "");
		putchar('\n');
	}
}

/* Returns false if the user asked to quit. */
static bool run_line(struct prompt *prompt, const char *text)
{
	struct command command = { 0 };
	struct error err;

	if (!strcmp(text, "quit") || !strcmp(text, "exit") || !strcmp(text, "q"))
		return false;
	if (!strcmp(text, "help") || starts_with(text, "help ") || !strcmp(text, "?"))
		fputs(help, stdout);
	else if (!strcmp(text, "options") || !strcmp(text, "o"))
		print_settings(prompt->line);
	else if (*text &&
		 !(translate(prompt, text, &command, &err) && run_command(prompt, &command, &err)))
		notice(&prompt->inputs->notices, "%s", err.text);
	fflush(stdout);
	notices_flush(&prompt->inputs->notices, "crossprof");
	RELEASE(command.words);
	return true;
}

static void do_nothing(int number UNUSED)
{
}

void prompt_run(struct inputs *inputs, struct command_line *line)
{
	struct prompt prompt = { .inputs = inputs, .line = line };
	struct editor *editor = editor_open("(pprof) ", &prompt.commands, &prompt.names);
	bool on_terminal = isatty(STDIN_FILENO);

	collect_words(&prompt);
	if (on_terminal)
		fputs("Try 'top' or 'help'. 'quit' ends it.\n", stderr);
	for (;;) {
		/* Ctrl-C drops a line that is being typed, but ends crossprof during a command.
		 */
		sigaction(SIGINT,
			  &(struct sigaction){ .sa_handler = on_terminal ? do_nothing : SIG_DFL },
			  NULL);

		const char *text = editor_read(editor);

		signal(SIGINT, SIG_DFL);
		if (!text)
			break;
		text += strspn(text, " \t");

		size_t length = strlen(text);

		while (length && isspace((unsigned char)text[length - 1]))
			length--;
		if (!run_line(&prompt, pool_intern_bytes(&prompt.pool, text, length)))
			break;
	}
	editor_close(editor);
	line->flags.count = 0;
	RELEASE(prompt.commands);
	RELEASE(prompt.names);
	pool_deinit(&prompt.pool);
}
