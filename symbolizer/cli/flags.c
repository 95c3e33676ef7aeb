#include "cli/flags.h"

#include <errno.h>
#include <string.h>

#define HELP_COLUMN 25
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

/* The edit distance: how many letters must be changed, added or dropped. */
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

const struct flag *flags_find(const struct command_line *line, const char *name, struct error *err)
{
	size_t length = strcspn(name, "="), best = MAX_TYPOS + 1;
	const struct flag *nearest = NULL;

	EACH (flag, line->known) {
		size_t typos = distance(flag->name, name, length);

		if (!typos)
			return flag;
		/* Perl pprof accepts abbreviated flags, so a prefix counts as one typo. */
		if (length > MAX_TYPOS && strncmp(flag->name, name, length) == 0)
			typos = MIN(typos, 1);
		if (typos < best && typos + 1 < length && flag->help) {
			best = typos;
			nearest = flag;
		}
	}
	fail(err, "unknown option --%.*s%s%s%s", (int)length, name,
	     nearest ? " (did you mean --" : "", nearest ? nearest->name : "", nearest ? "?)" : "");
	return NULL;
}

static void turn_off(struct command_line *line, const struct flag *flag)
{
	size_t kept = 0;

	EACH (given, line->flags)
		if (given->flag != flag)
			line->flags.at[kept++] = *given;
	line->flags.count = kept;
}

/* `next` is the following word, or null. Sets `*took_next` if that was the flag's value. */
static bool parse_flag(struct command_line *line, const char *word, const char *next,
		       bool *took_next, struct error *err)
{
	const char *name = word + 1 + (word[1] == '-'), *value = strchr(word, '=');
	const struct flag *flag = flags_find(line, name, err);
	struct error ignored;

	if (!flag && !value && strncmp(name, "no", 2) == 0) {
		flag = flags_find(line, name + 2 + (name[2] == '-'), &ignored);
		flag = flag && !flag->value ? flag : NULL;
		value = "=false";
	}
	if (!flag)
		return false;
	/* valgrind spells them yes and no. */
	if (!flag->value && value && (strcmp(value, "=false") == 0 || strcmp(value, "=no") == 0)) {
		turn_off(line, flag);
		return true;
	}
	if (!flag->value && value && strcmp(value, "=true") != 0 && strcmp(value, "=yes") != 0)
		return fail(err, "--%s takes no value", flag->name);
	*took_next = flag->value && !value;
	if (*took_next && !next)
		return fail(err, "%s needs a value: %s", word, flag->value);
	*PUSH(line->flags) = (struct given_flag){ flag, !flag->value ? NULL
							: value      ? value + 1
								     : next };
	return true;
}

bool flags_parse(struct command_line *line, int argc, char **argv, struct error *err)
{
	bool only_operands = false;

	for (int i = 1; i < argc; i++) {
		const char *word = argv[i];
		bool took_next = false;

		if (only_operands || *word != '-' || !word[1])
			*PUSH(line->operands) = word;
		else if (strcmp(word, "--") == 0)
			only_operands = true;
		else if (!parse_flag(line, word, i + 1 < argc ? argv[i + 1] : NULL, &took_next,
				     err))
			return false;
		i += took_next;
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

		fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - width, 2), "", flag->help);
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
