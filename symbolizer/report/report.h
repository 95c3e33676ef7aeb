/* What every report writer is given, and how they all format an amount. */
#pragma once

#include "base/pattern.h"
#include "profile/sizes.h"
#include "report/sources.h"
#include "report/tree.h"

/* For a limit that the user did not set. */
#define UNSET (-1.0)

struct report_options {
	struct filter filter;
	enum granularity granularity;
	bool by_cumulative, show_addresses, show_bytes, stacks, drop_negative, heapcheck;
	bool fold_unnamed, normalize;
	double fail_above; /* A percentage, or UNSET. */
	double nodecount, maxdegree, nodefraction, edgefraction;
	const char *unit;    /* As the user spelled it, or null. */
	const char *subject; /* The pattern of --list, --disasm or --peek. */
	struct source_search sources;
};

struct region;

/* Returns the code of a mapping, for a report that disassembles it. */
typedef const struct region *mapping_resolver(void *arg, uint32_t mapping);

struct report {
	const struct profile *profile; /* With --normalize, a writer gets a scaled copy. */
	const struct profile *unscaled;
	const struct report_options *options;
	const struct report_format *format;
	const char *title; /* The program's name. */
	struct notices *notices;
	mapping_resolver *region_of;
	void *arg;

	/* These exist only during report_write(). */
	struct view view;
	struct pattern *subject;
	int count_digits; /* No sum of the view's counts is longer, with its sign. */
};

/* The report borrows all its arguments. */
static inline void report_init(struct report *report, const struct profile *profile,
			       const struct report_options *options,
			       const struct report_format *format, const char *title,
			       struct notices *notices, mapping_resolver *region_of, void *arg)
{
	*report = (struct report){ .profile = profile,
				   .unscaled = profile,
				   .options = options,
				   .format = format,
				   .title = title,
				   .notices = notices,
				   .region_of = region_of,
				   .arg = arg };
}

typedef bool report_writer(FILE *out, const struct report *report, struct error *err);

struct report_format {
	const char *name;
	const char *subject; /* What to call the flag's value, if it takes one. */
	const char *help;
	report_writer *write;
	const char *same_as;    /* The format that this is an alias of, or null. */
	const char *extensions; /* The file extensions that select it, separated by spaces. */
	const char *graphviz;   /* The format that dot turns it into. */
	const char *viewer;     /* The program that shows it. "" is the browser. */
	enum keeping keeping;
	bool binary;
	bool is_for_terminal; /* At the prompt it is printed, though it has an extension. */
	/* At the prompt its argument is a file name, and --separate-threads needs no -o. */
	bool is_for_files;
	bool reads_addresses; /* Its input is addresses on standard input, and not a profile. */
	bool compares_dumps;  /* It shows the earlier dumps of a run too. */
	bool refuses_base;
	bool needs_base;
	bool is_of_waits; /* Its view is always of the time waited, and it needs such a profile. */
	bool takes_backtraces;   /* It takes those too, in spite of `is_of_waits`. */
	bool keeps_every_value;  /* As in struct filter. */
	bool adds_waits;         /* It shows any waits beside the chosen value. */
	bool needs_history;      /* It reads the profile's `history` of single waits. */
	bool shows_depths;       /* It shows each thread's deepest sample. */
	bool shows_traces;       /* It shows each stack of a backtrace, and why it stops. */
	bool keeps_full_names;   /* Other tools match its names with those of other files. */
	bool keeps_stacks_apart; /* It adds up nothing across stacks with different roots. */
	bool roots_at_process;   /* If there are several, each stack begins with its process's name.
				  */
	bool names_only;         /* It shows no file or line, unless the options ask for them. */
	/* Set if it cannot hold a negative count at this granularity. */
	enum granularity positive_by;
};

/* Whether the report depends on its frames' files and lines. */
bool report_needs_lines(const struct report_format *format, const struct report_options *options);

/* The name of the value that the report is of, or null for the profile's default. */
const char *report_value(const struct report_format *format, const struct report_options *options);

/* Filters the profile, and runs the format's writer. */
bool report_write(FILE *out, struct report *report, struct error *err);

/* The granularity that the user chose, and the tree for it. */
struct labelling report_labelling(const struct report *report, bool mark_inlined);
void report_tree(const struct report *report, struct tree *tree, bool mark_inlined);

/* tree_rank(), cut by the limits that the user set. */
row_list report_rows(const struct report *report, const struct tree *tree);

/* For a writer whose subject matched no function. Returns false. */
bool report_no_match(const struct report *report, struct error *err);

/* As pprof prints it, in report_unit(): "12", or "1.5" for megabytes. */
struct amount report_amount(const struct report *report, int64_t count);
const char *report_unit(const struct report *report);
bool report_is_in_megabytes(const struct report *report);

/* The mean of some runs, as a number. Sizes are in bytes, unless --unit names another unit. */
struct amount report_mean(const struct report *report, double mean, bool has_sign);
const char *report_mean_unit(const struct report *report);

/* A column's width: `usual`, or more for a counter's long numbers. */
int report_width(const struct report *report, int usual);

/* The first line of a table. */
void report_print_total(FILE *out, const struct report *report);

/* Whether --unit names one that can measure the report's value. */
bool report_takes_unit(const struct report *report);

/* As report_amount(), with "." for nothing. */
struct amount report_amount_or_dot(const struct report *report, int64_t count);

/* In the unit that suits it: "12", "1.5 kB" or "99.8 ms". */
struct amount report_size(const struct report *report, int64_t count);

/* A time in the unit that suits it, or that --unit names, and with that unit: "99.8 ms". */
struct amount report_time(const struct report *report, int64_t microseconds);

/* The unit to print after report_size(), with a space before it, or "". */
struct amount report_size_unit(const struct report *report);

/* `unit` as it follows `amount` in a sentence, as in "1 sample". Reports and tooltips keep the
 * plural, which other programs parse. */
struct amount unit_after(struct amount amount, const char *unit);
