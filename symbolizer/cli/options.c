#include "cli/options.h"

#include <math.h>
#include <string.h>

#include "cli/foreign_flags.h"
#include "cli/search_flags.h"
#include "report/units.h"

#define DEFAULT_SECONDS 30
#define DEFAULT_TIMEOUT 30
#define LARGEST_NUMBER 1e9

/* For the last six kinds, a flag's `detail` is the offset of its member in struct options. */
enum {
	FLAG_FORMAT,
	FLAG_GRANULARITY,
	FLAG_VALUE,
	FLAG_FOREIGN,
	FLAG_SWITCH,
	FLAG_TEXT,
	FLAG_LIST,
	FLAG_COUNT,
	FLAG_FRACTION,
	FLAG_PERCENT,
};

#define SETS(kind, member) FLAG_##kind, offsetof(struct options, member)

static const struct flag row_flags[] = {
	{ "functions", NULL, "a row per function (the default)", FLAG_GRANULARITY, BY_FUNCTION },
	{ "lines", NULL, "a row per source line", FLAG_GRANULARITY, BY_LINE },
	{ "files", NULL, "a row per source file", FLAG_GRANULARITY, BY_FILE },
	{ "filefunctions", NULL, "a row per function and file", FLAG_GRANULARITY,
	  BY_FUNCTION_AND_FILE },
	{ "addresses", NULL, "a row per address", FLAG_GRANULARITY, BY_ADDRESS },
	{ "show_addresses", NULL, "keep each address apart, and show it",
	  SETS(SWITCH, report.show_addresses) },
	{ "cum", NULL, "sort by cumulative cost", SETS(SWITCH, report.by_cumulative) },
	{ "stacks", NULL, "with --text, list each stack first", SETS(SWITCH, report.stacks) },
	{ "noinlines", NULL, "count inlined code as the function that holds it",
	  SETS(SWITCH, no_inlines) },
	{ "fold-unnamed", NULL, "count code that has no name as its nearest named caller",
	  SETS(SWITCH, report.fold_unnamed) },
	{ "no_strip_temp", NULL, "keep template arguments and all parameters in names",
	  SETS(SWITCH, keep_templates) },
	{ "unit", "UNIT", "show time in s, ms, us or ns, or bytes in B, kB, MB or GB",
	  SETS(TEXT, report.unit) },
	{ "nodecount", "N", "show at most N rows; 0 is all (graphs: 80)",
	  SETS(COUNT, report.nodecount) },
	{ "nodefraction", "F", "hide rows below this share (graphs: 0.005)",
	  SETS(FRACTION, report.nodefraction) },
	{ "edgefraction", "F", "hide edges below this share (0.001)",
	  SETS(FRACTION, report.edgefraction) },
	{ "maxdegree", "N", "at most N edges into or out of a node (8)",
	  SETS(COUNT, report.maxdegree) },
};

static const struct flag filter_flags[] = {
	{ "focus", "REGEX", "only stacks with a frame that matches",
	  SETS(TEXT, report.filter.focus) },
	{ "ignore", "REGEX", "only stacks with no frame that matches",
	  SETS(TEXT, report.filter.ignore) },
	{ "hide", "REGEX", "leave out frames; their cost goes to the caller",
	  SETS(TEXT, report.filter.hide) },
	{ "thread", "REGEX", "only threads with such a name, or this id",
	  SETS(TEXT, report.filter.thread) },
	{ "process", "REGEX", "only processes with such a name, or this pid",
	  SETS(TEXT, report.filter.process) },
	{ "time", "FROM,TO", "only samples between these seconds", SETS(TEXT, time) },
	{ "event", "NAME", "the event to report, if a file has several", SETS(TEXT, event) },
	{ "sample_index", "NAME", "any value of the profile, such as wait, or its number",
	  SETS(TEXT, report.filter.value) },
};

static const struct flag comparing_flags[] = {
	{ "base", "PROFILE", "subtract this profile (repeatable)", SETS(LIST, bases) },
	{ "diff_base", "PROFILE", NULL, SETS(LIST, bases) },
	{ "drop_negative", NULL, "leave out stacks that cost less than in the base",
	  SETS(SWITCH, report.drop_negative) },
	{ "normalize", NULL, "compare shares: scale the profile to the base's total",
	  SETS(SWITCH, report.normalize) },
	{ "fail-above", "PERCENT", "exit 4 if the total, or a function in --focus, grew more",
	  SETS(PERCENT, report.fail_above) },
	{ "strict", NULL, "exit 3 if a module is missing or mismatched", SETS(SWITCH, strict) },
};

static const struct flag heap_flags[] = {
	{ "inuse_space", NULL, "the bytes in use (the default)", FLAG_VALUE, HEAP_INUSE_SPACE },
	{ "inuse_objects", NULL, "the blocks in use", FLAG_VALUE, HEAP_INUSE_OBJECTS },
	{ "alloc_space", NULL, "the bytes ever allocated", FLAG_VALUE, HEAP_ALLOC_SPACE },
	{ "alloc_objects", NULL, "the blocks ever allocated", FLAG_VALUE, HEAP_ALLOC_OBJECTS },
	{ "peak", NULL, "what was in use when the heap was at its highest", SETS(SWITCH, peak) },
	{ "show_bytes", NULL, "bytes, not megabytes", SETS(SWITCH, report.show_bytes) },
	{ "suppressions", "FILE", "leave out the stacks that its leak:PATTERN lines match",
	  SETS(TEXT, report.filter.suppressions) },
	{ "heapcheck", NULL, "in graphs, draw a border around the nodes that allocate",
	  SETS(SWITCH, report.heapcheck) },
};

static const struct flag source_flags[] = {
	{ "source-path", "DIR:...", "directories that hold the source (repeatable)",
	  SETS(LIST, report.sources.directories) },
	{ "source-map", "FROM=TO", "source built in FROM is now in TO (repeatable)",
	  SETS(LIST, report.sources.maps) },
	{ "trim_path", "DIR:...", NULL, SETS(LIST, report.sources.trims) },
};

static const struct flag other_flags[] = {
	{ "o", "FILE", "write to FILE; its extension can choose the format", SETS(TEXT, output) },
	{ "output", "FILE", "the same", SETS(TEXT, output) },
	{ "kallsyms", "FILE", "name the kernel in a perf.data, by /proc/kallsyms or System.map",
	  SETS(TEXT, kallsyms) },
	{ "separate-threads", NULL, "write a file for each thread",
	  SETS(SWITCH, separate_threads) },
	{ "interactive", NULL, "open the prompt (the default on a terminal)",
	  SETS(SWITCH, interactive) },
	{ "seconds", "N", "how long a remote profile runs (30)", SETS(COUNT, seconds) },
	{ "timeout", "N", "how many seconds more to wait for it (30)", SETS(COUNT, timeout) },
	{ "scale", "N", "gv's scale", SETS(COUNT, scale) },
	{ "verbose", NULL, "say which files and unwinding methods were used",
	  SETS(SWITCH, verbose) },
	{ "help", NULL, "print this", SETS(SWITCH, help) },
	{ "h", NULL, NULL, SETS(SWITCH, help) },
	{ "version", NULL, "print the version", SETS(SWITCH, version) },
};

static const struct {
	const char *title;
	const struct flag *flags;
	size_t count;
} groups[] = {
	{ "Rows and nodes", row_flags, COUNT_OF(row_flags) },
	{ "Choosing samples", filter_flags, COUNT_OF(filter_flags) },
	{ "Comparing runs", comparing_flags, COUNT_OF(comparing_flags) },
	{ "Heap profiles", heap_flags, COUNT_OF(heap_flags) },
	{ "Finding source", source_flags, COUNT_OF(source_flags) },
	{ "Other options", other_flags, COUNT_OF(other_flags) },
};

static struct flag flag_of_format(size_t index)
{
	const struct report_format *format = &report_formats[index];

	return (struct flag){ format->name, format->subject, format->help, FLAG_FORMAT,
			      (int)index };
}

void options_know(struct command_line *line)
{
	for (size_t i = 0; i < report_format_count; i++)
		*PUSH(line->known) = flag_of_format(i);
	flags_know(line, search_flags, search_flag_count);
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		flags_know(line, groups[i].flags, groups[i].count);
	for (size_t i = 0; i < foreign_flag_count; i++)
		*PUSH(line->known) = (struct flag){ foreign_flags[i].name, foreign_flags[i].value,
						    NULL, FLAG_FOREIGN, (int)i };
}

void options_print_help(FILE *out)
{
	fputs("\nReports:\n", out);
	for (size_t i = 0; i < report_format_count; i++)
		flags_print_help(out, (struct flag[]){ flag_of_format(i) }, 1);
	fputs("\nFinding the board's files:\n", out);
	flags_print_help(out, search_flags, search_flag_count);
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		fprintf(out, "\n%s:\n", groups[i].title);
		flags_print_help(out, groups[i].flags, groups[i].count);
	}
}

bool options_is_fixed(const struct flag *flag)
{
	static const size_t members[] = {
		offsetof(struct options, no_inlines), offsetof(struct options, keep_templates),
		offsetof(struct options, time),       offsetof(struct options, bases),
		offsetof(struct options, seconds),    offsetof(struct options, timeout),
		offsetof(struct options, verbose),    offsetof(struct options, event),
		offsetof(struct options, kallsyms),   offsetof(struct options, peak),
		offsetof(struct options, strict),     offsetof(struct options, report.fail_above)
	};

	for (size_t i = 0; flag->id >= FLAG_SWITCH && i < COUNT_OF(members); i++)
		if ((size_t)flag->detail == members[i])
			return true;
	return flag->id < 0 ||
	       (flag->id == FLAG_FORMAT && report_formats[flag->detail].keeping == KEEP_EACH);
}

static bool read_number(const struct given_flag *given, double *number, struct error *err)
{
	bool is_count = given->flag->id == FLAG_COUNT;
	char *end;

	*number = strtod(given->value, &end);
	/* Go pprof's way to ask for the default. */
	if (is_count && *number == UNSET && !*end)
		return true;
	return (end != given->value && !*end && *number >= 0 &&
		(is_count ? *number <= LARGEST_NUMBER && *number == floor(*number)
			  : *number <= 1)) ||
	       fail(err, "--%s needs %s, not '%s'", given->flag->name,
		    is_count ? "a whole number" : "a number from 0 to 1", given->value);
}

static bool read_percent(const struct given_flag *given, double *percent, struct error *err)
{
	char *end;

	*percent = strtod(given->value, &end);
	return (end != given->value && !end[*end == '%'] && *percent >= 0 &&
		*percent <= LARGEST_NUMBER) ||
	       fail(err, "--%s needs a percentage of 0 or more, such as 5 or 2.5%%, not '%s'",
		    given->flag->name, given->value);
}

static bool read_time(struct options *options, struct error *err)
{
	const char *comma = strchr(options->time, ',');
	char *from_end, *to_end = NULL;
	double from = strtod(options->time, &from_end);
	double to = comma && comma[1] ? strtod(comma + 1, &to_end) : LARGEST_NUMBER;

	if (from_end != comma || (to_end && *to_end) ||
	    !(from >= 0 && from < to && to <= LARGEST_NUMBER))
		return fail(err,
			    "--time needs FROM,TO in seconds, such as '1.5,3' or '10,', not '%s'",
			    options->time);
	options->from_us = (uint64_t)llround(from * 1e6);
	options->to_us = (uint64_t)llround(to * 1e6) + (to < 1e-6);
	return true;
}

static bool apply(struct options *options, const struct given_flag *given, bool strict,
		  struct notices *notices, struct error *err)
{
	const struct flag *flag = given->flag;
	void *member = (char *)options + (flag->id >= FLAG_SWITCH ? flag->detail : 0);

	switch (flag->id) {
	case FLAG_FORMAT:
		options->format = &report_formats[flag->detail];
		options->report.subject = given->value;
		return true;
	case FLAG_GRANULARITY:
		options->report.granularity = (enum granularity)flag->detail;
		return true;
	case FLAG_VALUE:
		options->report.filter.value = kind_heap.types[flag->detail].name;
		return true;
	case FLAG_FOREIGN:
		return foreign_flag_explain(&foreign_flags[flag->detail], notices, err);
	case FLAG_SWITCH:
		*(bool *)member = true;
		return true;
	case FLAG_TEXT:
		if (strict && *(const char **)member && strcmp(flag->value, "REGEX") == 0)
			notice(notices, "only the last --%s counts. For both, join them with |",
			       flag->name);
		*(const char **)member = *given->value ? given->value : NULL;
		return true;
	case FLAG_LIST:
		*PUSH(*(string_list *)member) = given->value;
		return true;
	case FLAG_COUNT:
	case FLAG_FRACTION:
		return read_number(given, member, err);
	case FLAG_PERCENT:
		return read_percent(given, member, err);
	default:
		return true;
	}
}

bool options_exclude(const struct flag *a, const struct flag *b)
{
	if (a->id != b->id || a->id < 0 || a->id > FLAG_VALUE || a->detail == b->detail)
		return false;
	return a->id != FLAG_FORMAT ||
	       !format_is_same(&report_formats[a->detail], &report_formats[b->detail]);
}

static bool check_patterns(const struct options *options, struct error *err)
{
	const struct filter *filter = &options->report.filter;
	const char *const flags[] = { "focus",   "ignore",
				      "hide",    "thread",
				      "process", options->format ? options->format->name : NULL };
	const char *const texts[] = { filter->focus,  filter->ignore,  filter->hide,
				      filter->thread, filter->process, options->report.subject };

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		struct pattern *pattern =
			texts[i] ? pattern_compile(texts[i], flags[i], err) : NULL;

		if (texts[i] && !pattern)
			return false;
		pattern_free(pattern);
	}
	return true;
}

/* Beside another format, --waits only chooses the value. */
static const struct flag *waits_as_value(const struct command_line *line)
{
	const struct flag *waits = NULL;
	bool has_other = false;

	EACH (given, line->flags) {
		if (given->flag->id != FLAG_FORMAT)
			continue;
		if (strcmp(given->flag->name, "waits") == 0)
			waits = given->flag;
		has_other |= !report_formats[given->flag->detail].is_of_waits;
	}
	return has_other ? waits : NULL;
}

static const struct flag *format_flag(const struct command_line *line, const char *name)
{
	EACH (given, line->flags)
		if (given->flag->id == FLAG_FORMAT &&
		    format_is_same(&report_formats[given->flag->detail], format_called(name)))
			return given->flag;
	return NULL;
}

/* --compare is text already, and --json and --html have the comparison anyway. */
static const struct flag *spare_format(const struct command_line *line)
{
	const struct flag *compare = format_flag(line, "compare");

	if (!compare || format_flag(line, "json") || format_flag(line, "html"))
		return compare;
	return format_flag(line, "text");
}

static bool check_base(const struct options *options, const struct flag *spare, struct error *err)
{
	const char *flag = options_has_gate(options) ? "fail-above"
			   : spare || (options->format && options->format->needs_base) ? "compare"
			   : options->report.normalize                                 ? "normalize"
										       : NULL;

	return !flag || options->bases.count || options->help || options->version ||
	       fail(err, "--%s needs --base PROFILE, which is the run to compare with", flag);
}

void options_choose_wait_time(struct options *options)
{
	if (!options->report.filter.value)
		options->report.filter.value = kind_waits.types[WAITS_MICROSECONDS].name;
}

bool options_read(struct options *options, const struct command_line *line, bool strict,
		  struct notices *notices, struct error *err)
{
	*options = (struct options){ .seconds = UNSET,
				     .timeout = UNSET,
				     .report = { .fail_above = UNSET,
						 .nodecount = UNSET,
						 .maxdegree = UNSET,
						 .nodefraction = UNSET,
						 .edgefraction = UNSET } };

	const struct flag *waits = strict ? waits_as_value(line) : NULL;
	const struct flag *spare = strict ? spare_format(line) : NULL;

	EACH (given, line->flags) {
		if (given->flag == waits || given->flag == spare)
			continue;
		for (const struct given_flag *other = line->flags.at; strict && other < given;
		     other++)
			if (other->flag != waits && other->flag != spare &&
			    options_exclude(other->flag, given->flag))
				return fail(err, "--%s and --%s exclude each other",
					    other->flag->name, given->flag->name);
		if (!apply(options, given, strict, notices, err))
			return false;
	}
	/* In the file it is an event, but here it is a value beside the CPU time. */
	if (options->event && strcmp(options->event, EVENT_WAIT) == 0) {
		options->event = NULL;
		options_choose_wait_time(options);
	}
	if (waits)
		options_choose_wait_time(options);
	options->seconds = options->seconds < 0 ? DEFAULT_SECONDS : options->seconds;
	options->timeout = options->timeout <= 0 ? DEFAULT_TIMEOUT : options->timeout;
	EACH (map, options->report.sources.maps)
		if (!strchr(*map, '='))
			return fail(err, "--source-map needs FROM=TO, not '%s'", *map);
	if (options->report.unit && !unit_is_known(options->report.unit))
		return fail(
			err,
			"--unit needs one of s, ms, us, ns, B, kB, MB and GB, or auto, not '%s'",
			options->report.unit);
	return (!options->time || read_time(options, err)) && check_patterns(options, err) &&
	       check_base(options, spare, err);
}

void options_deinit(struct options *options)
{
	RELEASE(options->bases);
	RELEASE(options->report.sources.directories);
	RELEASE(options->report.sources.maps);
	RELEASE(options->report.sources.trims);
}
