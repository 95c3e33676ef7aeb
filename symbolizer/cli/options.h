/* The options that crossprof's flags set. The prompt takes the same flags. */
#pragma once

#include "cli/flags.h"
#include "report/formats.h"

struct options {
	const struct report_format *format; /* Null if none was named. */
	/* No flag names a report, and -o asks for no more than text, so the input may choose. */
	bool is_format_open;
	bool asks_for_prompt; /* --interactive was given, and is not only the default. */
	struct report_options report;
	const char *output, *time, *event, *kallsyms;
	string_list bases;
	double seconds, timeout, scale;
	bool strict;
	uint64_t from_us, to_us;
	bool peak, no_inlines, keep_templates, separate_threads, interactive, verbose, help,
		version;
};

static inline bool options_has_gate(const struct options *options)
{
	return options->report.fail_above >= 0;
}

/* With `strict`, two formats or two granularities are an error; otherwise the last one counts.
 * The caller calls options_deinit() also on failure. */
bool options_read(struct options *options, const struct command_line *line, bool strict,
		  struct notices *notices, struct error *err);
/* Whether the flags exclude each other, as two formats do. */
bool options_exclude(const struct flag *a, const struct flag *b);

/* Makes the time off the CPU the reported value, unless the user has chosen one. */
void options_choose_wait_time(struct options *options);

void options_deinit(struct options *options);
