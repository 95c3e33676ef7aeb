/* Formats amounts for all report writers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"
#include "report/units.h"

#define SMALLEST_IN_MEGABYTES (1 << 20)
#define LARGEST_WITH_DECIMAL 1000

static bool counts_bytes(const struct report *report)
{
	return strcmp(report->profile->kind.types[report->view.type].unit, "bytes") == 0;
}

/*
 * Returns the value's own unit, or null if it is neither a time nor a size. `*size` gets the
 * nanoseconds or bytes that a count of 1 stands for.
 */
static const struct unit *own_unit(const struct report *report, double *size)
{
	const struct profile *profile = report->profile;
	const bool counts_periods = profile->kind.is_time && report->view.type == TIME_PERIODS;
	const struct unit *unit =
		unit_called(counts_periods ? "us" : profile->kind.types[report->view.type].unit);

	*size = unit ? unit->size * (counts_periods ? (double)profile->period_us : 1) : 1;
	return unit;
}

/* The unit that --unit names, or null if it cannot measure the report's value. */
static const struct unit *asked_unit(const struct report *report)
{
	double size;
	const struct unit *asked = unit_called(report->options->unit),
			  *own = own_unit(report, &size);

	return asked && own && asked->is_time == own->is_time ? asked : NULL;
}

bool report_takes_unit(const struct report *report)
{
	return asked_unit(report);
}

/* Null if counts are shown as they are. */
static const struct unit *shown_unit(const struct report *report)
{
	const struct unit *asked = asked_unit(report);

	return asked || !counts_bytes(report)
		       ? asked
		       : unit_called(report->options->show_bytes ? "B" : "MB");
}

bool report_is_in_megabytes(const struct report *report)
{
	return counts_bytes(report) && shown_unit(report) == unit_called("MB");
}

const char *report_unit(const struct report *report)
{
	const struct profile_kind *kind = &report->profile->kind;
	const struct value_type *type = &kind->types[report->view.type];
	const struct unit *unit = shown_unit(report);

	if (unit)
		return unit->name;
	if (strcmp(type->unit, "count") != 0)
		return type->unit;
	return kind->things ? kind->things : type->name;
}

struct amount report_amount(const struct report *report, int64_t count)
{
	const struct unit *unit = shown_unit(report);
	struct amount amount;
	double size;

	if (unit && own_unit(report, &size) && size != unit->size)
		snprintf(amount.text, sizeof(amount.text), "%.*f", unit->decimals,
			 (double)count * size / unit->size);
	else
		snprintf(amount.text, sizeof(amount.text), "%" PRId64, count);
	return amount;
}

struct amount report_mean(const struct report *report, double mean, bool has_sign)
{
	const struct unit *unit = asked_unit(report);
	struct amount amount;
	double size;
	int decimals = fabs(mean - round(mean)) >= 0.05 && fabs(mean) < LARGEST_WITH_DECIMAL;

	if (unit && own_unit(report, &size)) {
		mean *= size / unit->size;
		decimals = unit->decimals;
	}
	/* Adding zero takes the sign off a negative zero. */
	mean = round(mean * pow(10, decimals)) / pow(10, decimals) + 0.0;
	snprintf(amount.text, sizeof(amount.text), "%s%.*f", has_sign && mean > 0 ? "+" : "",
		 decimals, mean);
	return amount;
}

const char *report_mean_unit(const struct report *report)
{
	return counts_bytes(report) && !asked_unit(report) ? "B" : report_unit(report);
}

void report_print_total(FILE *out, const struct report *report)
{
	int64_t total = report->view.unfocused;

	fprintf(out, "Total: %s ", report_amount(report, total).text);
	text_print(out, report_unit(report), "");
	fputc('\n', out);
	if (report_is_in_megabytes(report) && total && ABS(total) < SMALLEST_IN_MEGABYTES)
		notice(report->notices,
		       "it is less than a megabyte in all; --show_bytes gives bytes");
}

int report_width(const struct report *report, int usual)
{
	return report->profile->kind.is_counter || view_is_of_waits(&report->view)
		       ? MAX(usual, report->count_digits)
		       : usual;
}

struct amount report_amount_or_dot(const struct report *report, int64_t count)
{
	return count ? report_amount(report, count) : (struct amount){ "." };
}

struct amount report_time(const struct report *report, int64_t microseconds)
{
	const struct unit *unit = unit_called(report->options->unit);
	struct amount amount;

	if (!unit || !unit->is_time)
		return time_text(microseconds);
	snprintf(amount.text, sizeof(amount.text), "%.*f %s", unit->decimals,
		 1000 * (double)microseconds / unit->size, unit->name);
	return amount;
}

static bool is_time_waited(const struct report *report)
{
	return view_is_of_waits(&report->view) && report->view.type == WAITS_MICROSECONDS;
}

struct amount report_size(const struct report *report, int64_t count)
{
	if (is_time_waited(report) && !asked_unit(report))
		return time_text(count);
	return counts_bytes(report) && !asked_unit(report)
		       ? size_text(count, report->options->show_bytes)
		       : report_amount(report, count);
}

struct amount report_size_unit(const struct report *report)
{
	struct amount unit = { "" };

	if (!(counts_bytes(report) || is_time_waited(report)) || asked_unit(report))
		snprintf(unit.text, sizeof(unit.text), " %s", report_unit(report));
	return unit;
}

struct amount unit_after(struct amount amount, const char *unit)
{
	const bool is_singular = strcmp(amount.text, "1") == 0 &&
				 (ends_with(unit, "samples") || ends_with(unit, "objects") ||
				  ends_with(unit, "waits"));
	struct amount noun;

	snprintf(noun.text, sizeof(noun.text), "%.*s", (int)strlen(unit) - is_singular, unit);
	return noun;
}
