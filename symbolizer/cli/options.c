#include "cli/options.h"

#include <math.h>
#include <string.h>

#include "cli/foreign_flags.h"
#include "cli/option_flags.h"
#include "report/units.h"

#define DEFAULT_SECONDS 30
#define DEFAULT_TIMEOUT 30
#define LARGEST_NUMBER 1e9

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

static const struct report_format *format_of(const struct given_flag *given)
{
	return given->flag->id == FLAG_FORMAT ? &report_formats[given->flag->detail] : NULL;
}

/* Whether the flag names a format that gives way to one that is written instead. */
static bool gives_way(const struct command_line *line, const struct given_flag *given)
{
	if (format_of(given))
		EACH (other, line->flags)
			if (format_of(other) &&
			    format_gives_way(format_of(given), format_of(other)) &&
			    !gives_way(line, other))
				return true;
	return false;
}

static bool check_conflicts(const struct command_line *line, const struct given_flag *given,
			    struct error *err)
{
	for (const struct given_flag *other = line->flags.at; other < given; other++)
		if (options_exclude(other->flag, given->flag) && !gives_way(line, other))
			return fail(err, "--%s and --%s exclude each other", other->flag->name,
				    given->flag->name);
	return true;
}

static bool check_base(const struct options *options, bool compares, struct error *err)
{
	const char *flag = options_has_gate(options)   ? "fail-above"
			   : compares                  ? "compare"
			   : options->report.normalize ? "normalize"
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

	bool counts_waits = false, compares = false;

	EACH (given, line->flags) {
		if (strict && gives_way(line, given)) {
			counts_waits |= format_of(given)->is_of_waits;
			compares |= format_of(given)->needs_base;
		} else if ((strict && !check_conflicts(line, given, err)) ||
			   !apply(options, given, strict, notices, err)) {
			return false;
		}
	}
	compares |= options->format && options->format->needs_base;
	/* In the file it is an event, but here it is a value beside the CPU time. */
	if (options->event && strcmp(options->event, EVENT_WAIT) == 0) {
		options->event = NULL;
		counts_waits = true;
	}
	if (counts_waits)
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
	       check_base(options, compares, err);
}

void options_deinit(struct options *options)
{
	RELEASE(options->bases);
	RELEASE(options->report.sources.directories);
	RELEASE(options->report.sources.maps);
	RELEASE(options->report.sources.trims);
}
