/* crossprof: names a profile's samples and writes a report. */
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/deliver.h"
#include "cli/option_flags.h"
#include "cli/prompt.h"
#include "cli/verdict.h"
#include "profile/kernel_file.h"
#include "resolve/advice.h"
#include "resolve/names.h"
#include "resolve/summary.h"

#define PROGRAM "crossprof"
#define USAGE "Usage: " PROGRAM " [options] [PROGRAM] PROFILE..."

static void print_help(void)
{
	puts(USAGE
	     "\n\n"
	     "Reports on CPU time, counters, waits, the heap and crashes. It reads the files of\n"
	     "crossprof's agents, perf, gperftools, jemalloc and pprof, and cores.\n"
	     "PROGRAM is the build that ran, preferably unstripped. A PROFILE is a file, a "
	     "folder,\n"
	     "a URL or HOST:PORT, and several are added up. If you name no report, a terminal "
	     "gets\n"
	     "a prompt.");
	options_print_help(stdout);
	puts("\nExit status: 0 if a report was written, 1 if none could be, 2 for wrong usage,\n"
	     "3 if --strict or a gate finds a module missing or mismatched, 4 for a regression.");
}

static bool check_peak(const struct options *options, struct error *err)
{
	const struct report_format *format = options->format;
	const char *value = options->report.filter.value;
	const char *other = value && starts_with(value, "alloc_") ? value
			    : format && (format->refuses_base || format->write == leaks_write)
				    ? format->name
				    : NULL;

	return !other || fail(err, "--peak and --%s exclude each other", other);
}

static bool parse(struct command_line *line, int argc, char **argv, struct options *options,
		  struct notices *notices, struct error *err)
{
	options_know(line);
	if (!flags_parse(line, argc, argv, err) || !options_read(options, line, true, notices, err))
		return false;
	if (options->help || options->version)
		return true;
	if (!line->operands.count && !(options->format && options->format->reads_addresses))
		return fail(err, "no profile was given. " USAGE);
	if (options->interactive && (options->format || options->output))
		return fail(err, "--interactive takes its reports as commands, not as flags");

	const bool is_judged = options->strict || options_has_gate(options);

	if (options->interactive && is_judged)
		return fail(err, "--%s gives an exit status, which --interactive has no use for",
			    options->strict ? "strict" : "fail-above");
	options->asks_for_prompt = options->interactive;
	options->interactive |= !options->format && !options->output && !options->peak &&
				!options->report.stacks && !options->separate_threads &&
				!is_judged && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
	if (options->bases.count && options->format && options->format->refuses_base)
		return fail(err, "--%s %s, and takes no --base", options->format->name,
			    options->format->compares_dumps ? "compares the dumps themselves"
			    : options->format->is_of_waits  ? "shows the holders of one run"
							    : "shows single stacks");
	return (!options->peak || check_peak(options, err)) && deliver_prepare(options, err);
}

static enum keeping keeping_for(const struct options *options)
{
	bool by_thread = options->separate_threads || options->report.filter.thread;

	return options->interactive
		       ? KEEP_TIMELINE
		       : MAX(options->format->keeping, by_thread ? KEEP_THREADS : KEEP_STACKS);
}

/* The tables of threads and processes show no frames, but options can still ask about them. */
static bool needs_no_stacks(const struct options *options)
{
	const struct filter *filter = &options->report.filter;
	report_writer *write = options->format->write;

	return (write == threads_write || write == processes_write) && !options->interactive &&
	       !options->verbose && !options->strict && !options_has_gate(options) &&
	       !options->report.stacks && !filter->focus && !filter->ignore && !filter->hide &&
	       !filter->suppressions;
}

static enum folder_sort sort_for(const struct report_format *format)
{
	if (format->write == leaks_write)
		return FOLDER_LEAKS;
	if (format->write == backtrace_write)
		return FOLDER_BACKTRACES;
	return format->write == growth_write ? FOLDER_HEAP : FOLDER_CPU;
}

static bool check_times(struct inputs *inputs)
{
	EACH (recording, inputs->profile.recordings) {
		if (recording->has_times)
			continue;
		notice(&inputs->notices,
		       "%s: its samples have no times, so --time cannot choose among them. Only "
		       "CPU profiles from crossprof's agent have them",
		       recording->path);
		return false;
	}
	if (!inputs->profile.samples.count)
		notice(&inputs->notices, "no sample lies within --time");
	return true;
}

static bool has_only_waits(const struct profile *profile)
{
	EACH (sample, profile->samples)
		if (!sample->tally)
			return false;
	return profile->kind.has_waits;
}

/* Whoever opens a crash wants to read it, even on a terminal. So it is with waits, if a table of
 * CPU time would be empty. */
static void choose_report(struct options *options, const struct profile *profile)
{
	if (!options->is_format_open || options->asks_for_prompt)
		return;
	if (profile->kind.is_backtrace && !options->bases.count)
		options->format = format_called("backtrace");
	else if (has_only_waits(profile) && !options->report.filter.value)
		options->format = format_called("waits");
	else
		return;
	options->interactive = false;
}

static void resolve(struct inputs *inputs, const struct options *options)
{
	const struct profile *profile = &inputs->profile;
	const char *value = profile->kind.has_waits
				    ? report_value(options->format, &options->report)
				    : options->report.filter.value;
	const struct naming_options naming = {
		.fold_inlines = options->no_inlines,
		.keep_templates = options->keep_templates,
		.skip_lines = !options->interactive &&
			      !report_needs_lines(options->format, &options->report),
	};
	const struct advice_options advice = {
		.verbose = options->verbose,
		.has_stacks = !options->format->reads_addresses,
		.compares_dumps = options->format->compares_dumps,
		.shows_endings = options->format->shows_traces,
		.folds_unnamed = options->report.fold_unnamed,
		.is_excerpt = options->time,
		.added_waits = profile->kind.has_waits &&
					       (options->interactive || options->format->adds_waits)
				       ? &inputs->resolver.wait_health
				       : NULL,
		.offers_waits = options->is_format_open && !options->report.filter.value,
		.value_name = value,
	};
	struct resolver *resolver = &inputs->resolver;
	const struct health *health =
		kind_counts_waits(&profile->kind, profile_type(profile, value))
			? &resolver->wait_health
			: &resolver->health;

	progress_stage(&inputs->progress, "naming", "addresses");
	names_resolve(&resolver->binder, &inputs->progress, naming);
	summary_fill(&resolver->binder, health,
		     advice.has_stacks &&
			     !ingest_skips_stacks(&profile->kind, needs_no_stacks(options)));
	summary_fill_waits(&inputs->profile, &resolver->wait_health);
	advice_give(&resolver->binder, health, advice);
	summary_keep_notices(&inputs->profile, &inputs->notices);
}

static bool load(struct inputs *inputs, const struct command_line *line, struct options *options,
		 const struct kernel_file *kallsyms)
{
	const struct input_options input = {
		.bases = options->bases,
		.seconds = (unsigned)options->seconds,
		.timeout = (unsigned)options->timeout,
		.reads_addresses = options->format->reads_addresses,
		.sort = sort_for(options->format),
		.at_peak = options->peak,
		.wants_history = options->interactive || options->format->needs_history,
		.keeping = keeping_for(options),
		.ingest = { options->report.filter.value, options->from_us, options->to_us,
			    options->event, kallsyms,
			    options->interactive || options->format->shows_depths,
			    needs_no_stacks(options) },
	};

	if (!inputs_load(inputs, line, line->operands, &input) ||
	    (options->time && !check_times(inputs)))
		return false;
	choose_report(options, &inputs->profile);
	resolve(inputs, options);
	return true;
}

static bool report(struct inputs *inputs, struct command_line *line, struct options *options)
{
	struct kernel_file kallsyms = { 0 };
	struct error err;
	bool done = !options->kallsyms ||
		    kernel_file_read(&kallsyms, options->kallsyms, &inputs->notices, &err);

	if (!done)
		notice(&inputs->notices, "%s", err.text);
	done = done && load(inputs, line, options, options->kallsyms ? &kallsyms : NULL);
	kernel_file_deinit(&kallsyms);
	progress_stop(&inputs->progress);
	notices_flush(&inputs->notices, PROGRAM);
	if (done && options->interactive) {
		prompt_run(inputs, line);
	} else if (done && !deliver(inputs, options, &err)) {
		notice(&inputs->notices, "%s", err.text);
		done = false;
	}
	return done;
}

/* With this handler a write to a closed pipe fails, so that temporary files are still removed.
 * SIG_IGN would do the same, but dot and the viewers would inherit it. */
static void on_closed_pipe(int number UNUSED)
{
}

int main(int argc, char **argv)
{
	struct command_line line = { 0 };
	struct options options = { 0 };
	struct inputs inputs = { 0 };
	struct error err;
	int status = EXIT_SUCCESS;

	signal(SIGPIPE, on_closed_pipe);
	if (!parse(&line, argc, argv, &options, &inputs.notices, &err)) {
		notice(&inputs.notices, "%s. Try '" PROGRAM " --help'", err.text);
		status = EXIT_USAGE;
	} else if (options.help) {
		print_help();
	} else if (options.version) {
		printf(PROGRAM " " CROSSPROF_VERSION " (libdwarf %s)\n",
		       debug_info_library_version());
	} else if (!report(&inputs, &line, &options)) {
		status = EXIT_FAILURE;
	} else {
		status = verdict_give(&inputs, &options);
	}
	notices_flush(&inputs.notices, PROGRAM);
	inputs_deinit(&inputs);
	options_deinit(&options);
	command_line_deinit(&line);
	return flags_finish_output(PROGRAM, status);
}
