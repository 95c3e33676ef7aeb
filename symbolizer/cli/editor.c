#include "cli/editor.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#ifdef HAVE_EDIT
#include <histedit.h>
#endif

#define HISTORY 1000
#define MOST_LISTED 40

struct editor {
	const char *prompt;
	const string_list *commands, *names;
	char *line;
	size_t capacity;
#ifdef HAVE_EDIT
	EditLine *edit;
	History *history;
	bool dropped; /* Ctrl-C ended the line. */
#endif
};

#ifdef HAVE_EDIT
static struct editor *editor_of(EditLine *edit)
{
	void *editor;

	el_get(edit, EL_CLIENTDATA, &editor);
	return editor;
}

static const char *prompt_of(EditLine *edit)
{
	return editor_of(edit)->prompt;
}

static void list_matches(string_list matches)
{
	putchar('\n');
	for (size_t i = 0; i < MIN(matches.count, MOST_LISTED); i++)
		printf("%s  ", matches.at[i]);
	if (matches.count > MOST_LISTED)
		printf("and %zu more", matches.count - MOST_LISTED);
	putchar('\n');
}

static unsigned char complete(EditLine *edit, int key UNUSED)
{
	const LineInfo *line = el_line(edit);
	const char *word = line->cursor;
	string_list matches = { 0 };

	while (word > line->buffer && !strchr(" =|", word[-1]))
		word--;
	word += word < line->cursor && *word == '-';

	size_t typed = (size_t)(line->cursor - word), common = SIZE_MAX;

	EACH (candidate,
	      *(word == line->buffer ? editor_of(edit)->commands : editor_of(edit)->names)) {
		size_t same = 0;

		if (strncmp(*candidate, word, typed) != 0)
			continue;
		*PUSH(matches) = *candidate;
		while (same < common && (*candidate)[same] &&
		       (*candidate)[same] == (*matches.at)[same])
			same++;
		common = same;
	}

	bool extends = matches.count && common > typed;
	unsigned char result = extends             ? CC_REFRESH
			       : matches.count > 1 ? CC_REDISPLAY
						   : CC_REFRESH_BEEP;

	if (extends) {
		char *rest = string_format("%.*s", (int)(common - typed), *matches.at + typed);

		el_insertstr(edit, rest);
		free(rest);
	} else if (matches.count > 1) {
		list_matches(matches);
	}
	RELEASE(matches);
	return result;
}

static unsigned char drop_line(EditLine *edit, int key UNUSED)
{
	editor_of(edit)->dropped = true;
	fputs("^C\n", stdout);
	return CC_NEWLINE;
}

static void start_editing(struct editor *editor)
{
	HistEvent event;

	setlocale(LC_CTYPE, "");
	editor->edit = el_init("crossprof", stdin, stdout, stderr);
	editor->history = history_init();
	if (!editor->edit || !editor->history)
		out_of_memory();
	history(editor->history, &event, H_SETSIZE, HISTORY);
	history(editor->history, &event, H_SETUNIQUE, 1);
	el_set(editor->edit, EL_CLIENTDATA, editor);
	el_set(editor->edit, EL_PROMPT, prompt_of);
	el_set(editor->edit, EL_EDITOR, "emacs");
	el_set(editor->edit, EL_SIGNAL, 1);
	el_set(editor->edit, EL_HIST, history, editor->history);
	el_wset(editor->edit, EL_ADDFN, L"complete", L"Complete a name", complete);
	el_set(editor->edit, EL_BIND, "^I", "complete", NULL);
	el_set(editor->edit, EL_BIND, "^R", "em-inc-search-prev", NULL);
	/* Ctrl-C is read as a key: libedit misses a signal that comes between two reads. */
	el_set(editor->edit, EL_SETTY, "-d", "-intr", "intr=", NULL);
	el_wset(editor->edit, EL_ADDFN, L"drop-line", L"Drop the line", drop_line);
	el_set(editor->edit, EL_BIND, "^C", "drop-line", NULL);
}

static const char *edit_line(struct editor *editor)
{
	HistEvent event;
	int count;
	const char *line;

	do {
		editor->dropped = false;
		/* Without this, libedit shows the prompt before it has taken over the terminal. */
		el_set(editor->edit, EL_PREP_TERM, 1);
		line = el_gets(editor->edit, &count);
	} while (editor->dropped);
	if (line && line[strspn(line, " \t\n")])
		history(editor->history, &event, H_ENTER, line);
	if (!line)
		putchar('\n');
	return !line && count < 0 && errno == EINTR ? "" : line;
}
#endif

struct editor *editor_open(const char *prompt, const string_list *commands,
			   const string_list *names)
{
	struct editor *editor = allocate(1, sizeof(*editor));

	*editor = (struct editor){ .prompt = prompt, .commands = commands, .names = names };
#ifdef HAVE_EDIT
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		start_editing(editor);
#else
	if (isatty(STDIN_FILENO))
		fputs("For history and completion, install libedit-dev and build crossprof "
		      "again.\n",
		      stderr);
#endif
	return editor;
}

const char *editor_read(struct editor *editor)
{
#ifdef HAVE_EDIT
	if (editor->edit)
		return edit_line(editor);
#endif
	if (isatty(STDIN_FILENO))
		fputs(editor->prompt, stderr);
	return getline(&editor->line, &editor->capacity, stdin) < 0 ? NULL : editor->line;
}

void editor_close(struct editor *editor)
{
#ifdef HAVE_EDIT
	if (editor->edit) {
		el_end(editor->edit);
		history_end(editor->history);
	}
#endif
	free(editor->line);
	free(editor);
}
