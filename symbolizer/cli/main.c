/* crossprof: names a profile's samples and writes a report. */
#include "cli/inputs.h"
#include "report/report.h"
#include "resolve/advice.h"
#include "resolve/names.h"

#define PROGRAM "crossprof"

enum {
	FLAG_FORMAT,
	FLAG_GRANULARITY,
	FLAG_CUMULATIVE,
	FLAG_NO_INLINES,
	FLAG_TEMPLATES,
	FLAG_VERBOSE,
	FLAG_HELP,
	FLAG_VERSION,
	FLAG_KINDS,
};

static const struct flag own_flags[] = {
	{ "functions", NULL, "a row per function (the default)", FLAG_GRANULARITY, BY_FUNCTION },
	{ "lines", NULL, "a row per source line", FLAG_GRANULARITY, BY_LINE },
	{ "files", NULL, "a row per source file", FLAG_GRANULARITY, BY_FILE },
	{ "addresses", NULL, "a row per address", FLAG_GRANULARITY, BY_ADDRESS },
	{ "cum", NULL, "sort by the cost with all that is called", FLAG_CUMULATIVE, 0 },
	{ "noinlines", NULL, "count inlined code as the function that holds it", FLAG_NO_INLINES,
	  0 },
	{ "no_strip_temp", NULL, "keep template arguments in names", FLAG_TEMPLATES, 0 },
	{ "verbose", NULL, "say which files and unwinding methods were used", FLAG_VERBOSE, 0 },
	{ "help", NULL, "print this", FLAG_HELP, 0 },
	{ "h", NULL, NULL, FLAG_HELP, 0 },
	{ "version", NULL, "print the version", FLAG_VERSION, 0 },
};

/* The last flag of each kind that was given, or null. */
typedef const struct flag *choices[FLAG_KINDS];

static void print_help(const struct command_line *line)
{
	puts("Usage: " PROGRAM " [options] [PROGRAM] PROFILE...\n\n"
	     "Reports on CPU profiles from crossprof's agent or from gperftools. PROGRAM is the\n"
	     "build that ran, best unstripped. Several profiles are added up.\n\nReports:");
	flags_print_help(stdout, line->known.at, report_format_count);
	puts("\nFinding the board's files:");
	flags_print_help(stdout, search_flags, search_flag_count);
	puts("\nOptions:");
	flags_print_help(stdout, own_flags, COUNT_OF(own_flags));
	puts("\nExit status: 0 if a report was written, 1 if none could be, 2 for wrong usage.");
}

static bool parse(struct command_line *line, int argc, char **argv, choices chosen,
		  struct error *err)
{
	for (size_t i = 0; i < report_format_count; i++)
		*PUSH(line->known) = (struct flag){ report_formats[i].name, NULL,
						    report_formats[i].help, FLAG_FORMAT, (int)i };
	flags_know(line, search_flags, search_flag_count);
	flags_know(line, own_flags, COUNT_OF(own_flags));
	if (!flags_parse(line, argc, argv, err))
		return false;
	EACH (given, line->flags) {
		const struct flag *flag = given->flag,
				  *earlier = flag->id < 0 ? NULL : chosen[flag->id];

		if (earlier &&
		    (flag->id == FLAG_FORMAT ? report_formats[flag->detail].write !=
						       report_formats[earlier->detail].write
					     : flag->detail != earlier->detail))
			return fail(err, "--%s and --%s exclude each other", earlier->name,
				    flag->name);
		if (flag->id >= 0)
			chosen[flag->id] = flag;
	}
	return line->operands.count || chosen[FLAG_HELP] || chosen[FLAG_VERSION] ||
	       fail(err, "no profile was given. Usage: " PROGRAM " [options] [PROGRAM] PROFILE...");
}

static int report(const struct command_line *line, choices chosen)
{
	const struct report_format *format =
		&report_formats[chosen[FLAG_FORMAT] ? chosen[FLAG_FORMAT]->detail : 0];
	const struct report_options options = {
		chosen[FLAG_GRANULARITY] ? (enum granularity)chosen[FLAG_GRANULARITY]->detail
					 : BY_FUNCTION,
		chosen[FLAG_CUMULATIVE]
	};
	struct inputs inputs = { .profile.keeping =
					 format->needs_each_sample ? KEEP_EACH : KEEP_STACKS };
	bool loaded = inputs_load(&inputs, line, line->operands);

	if (loaded) {
		names_resolve(&inputs.resolver, (struct naming_options){ chosen[FLAG_NO_INLINES],
									 chosen[FLAG_TEMPLATES] });
		advice_give(&inputs.resolver, chosen[FLAG_VERBOSE]);
	}
	/* Before any output, as a closed pipe ends the program there. */
	inputs_close_files(&inputs);
	notices_flush(&inputs.notices, PROGRAM);
	if (loaded)
		format->write(stdout, &inputs.profile, &options);

	int status = flags_finish_output(PROGRAM, loaded ? EXIT_SUCCESS : EXIT_FAILURE);

	inputs_deinit(&inputs);
	return status;
}

int main(int argc, char **argv)
{
	struct command_line line = { 0 };
	struct notices notices = { 0 };
	choices chosen = { 0 };
	struct error err;
	int status = EXIT_SUCCESS;

	if (!parse(&line, argc, argv, chosen, &err)) {
		notice(&notices, "%s. Try '" PROGRAM " --help'", err.text);
		notices_flush(&notices, PROGRAM);
		status = EXIT_USAGE;
	} else if (chosen[FLAG_HELP]) {
		print_help(&line);
	} else if (chosen[FLAG_VERSION]) {
		printf(PROGRAM " " CROSSPROF_VERSION " (libdwarf %s)\n",
		       debug_info_library_version());
	} else {
		status = report(&line, chosen);
	}
	command_line_deinit(&line);
	return status;
}
