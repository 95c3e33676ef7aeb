/* --list: annotated source, in the shape of Perl pprof's. */
#include "base/text.h"
#include "profile/kernel.h"
#include "profile/processes.h"
#include "report/formats.h"
#include "report/listing.h"

#define CONTEXT 5u

static void print_line(FILE *out, const struct report *report, const struct row *row, size_t number,
		       const char *text)
{
	const int width = report_width(report, 6);

	fprintf(out, "%*s %*s %4zu: ", width, report_amount_or_dot(report, row ? row->own : 0).text,
		width, report_amount_or_dot(report, row ? row->cumulative : 0).text, number);
	text_print_source(out, text);
	fputc('\n', out);
}

static void print_lines(FILE *out, const struct report *report, const struct listing *listing,
			const struct source *source)
{
	struct line_range range = listing_range(listing, source);
	size_t last =
		source && range.first ? MIN((size_t)range.last + CONTEXT, source->lines.count) : 0;
	size_t next = 0;

	for (; next < listing->lines.count && !listing->lines.at[next]->frame->line; next++)
		print_line(out, report, listing->lines.at[next], 0, "(code with no line)");
	for (size_t number = MAX(range.first, CONTEXT + 1) - CONTEXT; number <= last; number++) {
		bool has_cost = next < listing->lines.count &&
				listing->lines.at[next]->frame->line == number;

		if (number == range.first)
			fputs("---\n", out);
		print_line(out, report, has_cost ? listing->lines.at[next++] : NULL, number,
			   source_line(source, number));
		if (number == range.last)
			fputs("---\n", out);
	}
	for (; next < listing->lines.count; next++)
		print_line(out, report, listing->lines.at[next],
			   listing->lines.at[next]->frame->line, "(no source)");
}

static void print_listing(FILE *out, const struct report *report, const struct listing *listing,
			  struct sources *sources)
{
	const struct frame *frame = listing->whole->frame;
	const struct location *location = &report->profile->locations.at[frame->location];
	const struct source *source = sources_open(sources, frame);
	const int width = report_width(report, 6);

	if (location->is_restored && !location->is_return)
		notice(report->notices, "%s made a tail call, and it is not known from which line",
		       listing->name);
	else if (location_is_in_kernel(report->profile, location))
		notice(report->notices,
		       "%s is in the kernel, whose lines are not known; --addresses gives the cost "
		       "of each instruction",
		       listing->name);
	else if (!frame->file)
		notice(report->notices,
		       "%s has no line information: build with -g, or give its debug file. "
		       "--disasm needs none",
		       listing->name);
	else if (!source)
		notice(report->notices,
		       "%s was not found. Give its directory with --source-path DIR, or "
		       "--source-map "
		       "FROM=TO",
		       frame->file);
	fputs("ROUTINE ====================== ", out);
	text_print(out, listing->name, "");
	fputs(" in ", out);
	text_print(out, source ? source->path : frame->file ? frame->file : "??", "");
	fprintf(out, "\n%*s %*s Total ", width, report_amount(report, listing->whole->own).text,
		width, report_amount(report, listing->whole->cumulative).text);
	text_print(out, report_unit(report), "");
	fputs(" (flat / cumulative)\n", out);
	print_lines(out, report, listing, source);
}

bool list_write(FILE *out, const struct report *report, struct error *err)
{
	struct sources sources =
		sources_of(&report->options->sources, report->profile, report->notices, false);
	struct listings listings;
	bool found = false;

	listings_build(&listings, &report->view);
	EACH (listing, listings.list) {
		const struct location *location =
			&report->profile->locations.at[listing->whole->frame->location];

		if ((!listing->whole->own && !listing->whole->cumulative) ||
		    location->pc >= PC_FIRST_MARKER || kernel_is_call(report->profile, location) ||
		    !function_matches(report->subject,
				      tree_function(&listings.by_function, listing->whole)))
			continue;
		print_listing(out, report, listing, &sources);
		found = true;
	}
	listings_deinit(&listings);
	sources_deinit(&sources);
	return found || report_no_match(report, err);
}
