#include "cli/flags.h"

#include <errno.h>
#include <string.h>

#define HELP_COLUMN 24
#define MAX_NAME 64
#define MAX_TYPOS 2

void flags_know(struct command_line *line, const struct flag *flags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*PUSH(line->known) = flags[i];
}

static bool same_letter(char a, char b)
{
	return a == b || (strchr("-_", a) && strchr("-_", b));
}

/* How many letters must be changed, added or dropped. */
static size_t distance(const char *name, const char *given, size_t length)
{
	size_t costs[MAX_NAME + 1];

	if (length > MAX_NAME)
		return length;
	for (size_t i = 0; i <= length; i++)
		costs[i] = i;
	for (; *name; name++) {
		size_t diagonal = costs[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t changed = diagonal + !same_letter(*name, given[i - 1]);

			diagonal = costs[i];
			costs[i] = MIN(changed, MIN(costs[i], costs[i - 1]) + 1);
		}
	}
	return costs[length];
}

static const struct flag *find(const struct command_line *line, const char *word, struct error *err)
{
	const char *name = word + 1 + (word[1] == '-');
	size_t length = strcspn(name, "="), best = MAX_TYPOS + 1;
	const struct flag *nearest = NULL;

	EACH (flag, line->known) {
		size_t typos = distance(flag->name, name, length);

		if (!typos)
			return flag;
		if (typos < best && typos + 1 < length) {
			best = typos;
			nearest = flag;
		}
	}
	fail(err, "unknown option %.*s%s%s%s", (int)(name + length - word), word,
	     nearest ? " (did you mean --" : "", nearest ? nearest->name : "", nearest ? "?)" : "");
	return NULL;
}

bool flags_parse(struct command_line *line, int argc, char **argv, struct error *err)
{
	bool only_operands = false;

	for (int i = 1; i < argc; i++) {
		const char *word = argv[i], *value = strchr(word, '=');

		if (only_operands || *word != '-' || !word[1]) {
			*PUSH(line->operands) = word;
			continue;
		}
		only_operands = strcmp(word, "--") == 0;
		if (only_operands)
			continue;

		const struct flag *flag = find(line, word, err);

		if (!flag)
			return false;
		if (value && !flag->value)
			return fail(err, "--%s takes no value", flag->name);
		if (!value && flag->value && i + 1 == argc)
			return fail(err, "%s needs a value: %s", word, flag->value);
		*PUSH(line->flags) = (struct given_flag){ flag, value         ? value + 1
								: flag->value ? argv[++i]
									      : NULL };
	}
	return true;
}

void flags_print_help(FILE *out, const struct flag *flags, size_t count)
{
	for (const struct flag *flag = flags; flag < flags + count; flag++) {
		if (!flag->help)
			continue;

		int width = fprintf(out, "  %s%s %s", flag->name[1] ? "--" : "-", flag->name,
				    flag->value ? flag->value : "");

		fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - width, 1), "", flag->help);
	}
}

void command_line_deinit(struct command_line *line)
{
	RELEASE(line->known);
	RELEASE(line->flags);
	RELEASE(line->operands);
}

int flags_finish_output(const char *program, int status)
{
	if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
		return status;
	fprintf(stderr, "%s: cannot write to standard output: %s\n", program, strerror(errno));
	return EXIT_FAILURE;
}
