#include "cli/option_flags.h"

#include "cli/foreign_flags.h"
#include "cli/options.h"
#include "cli/search_flags.h"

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
	{ "stacks", NULL, "list each stack before the table, or show stacks in full",
	  SETS(SWITCH, report.stacks) },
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
