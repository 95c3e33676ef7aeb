#include "report/html_listings.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/json.h"
#include "report/listing.h"

#define CONTEXT 2u
#define MOST_SOURCE_LINES 100000

struct lister {
	FILE *out;
	struct sources sources;
	struct map *files;
	size_t room; /* For so many more lines. */
};

uint64_t html_file_number(struct map *files, const char *file)
{
	union map_value *slot = map_slot(files, (uintptr_t)file, 0);

	return slot->number = slot->number ? slot->number : files->count;
}

/* Why the text may be missing or wrong, or null. */
static const char *warning_for(const struct lister *lister, const struct listing *listing,
			       const struct source *source, bool is_cut)
{
	const struct frame *frame = listing->whole->frame;
	const unsigned last =
		listing->lines.count ? listing->lines.at[listing->lines.count - 1]->frame->line : 0;

	if (!sources_may_open(&lister->sources, frame->file))
		return "Its text was left out, as the file has no source file extension. See it "
		       "with --list.";
	if (!source)
		return "This file was not found. Give crossprof its directory with --source-path.";
	if (last > source->lines.count)
		return "This file has too few lines, so it is not the one that was compiled. Give "
		       "crossprof the right directory with --source-path.";
	if (source_is_stale(&lister->sources, source, frame))
		return "This file is newer than the build, so these may be the wrong lines.";
	return is_cut ? "Text was left out, to keep the HTML report small. See it with --list."
		      : NULL;
}

static void print_listing(struct lister *lister, const struct listing *listing)
{
	const struct frame *frame = listing->whole->frame;
	const struct source *source = sources_open(&lister->sources, frame);
	const struct line_range range = listing_range(listing, source);
	const size_t first = MAX(range.first, CONTEXT + 1) - CONTEXT;
	const size_t end = source && range.first
				   ? MIN((size_t)range.last + CONTEXT, source->lines.count) + 1
				   : 0;
	FILE *out = lister->out;
	size_t line = first;

	json_text(out, "{", "name", listing->name);
	json_text(out, ",", "path", source ? source->path : frame->file);
	fprintf(out, ",\"file\":%" PRIu64 ",\"first\":%zu,\"text\":[",
		html_file_number(lister->files, frame->file), first);
	for (; line < end && lister->room; line++, lister->room--) {
		fputs(line > first ? "," : "", out);
		text_print_json(out, source_line(source, line));
	}
	json_text(out, "],", "warning", warning_for(lister, listing, source, line < end));
	fputc('}', out);
}

void html_print_listings(FILE *out, const struct report *report, struct map *files)
{
	struct lister lister = {
		.out = out,
		.sources = sources_of(&report->options->sources, report->profile, report->notices,
				      true),
		.files = files,
		.room = MOST_SOURCE_LINES,
	};
	struct listings listings;
	ptrdiff_t count = 0;

	listings_build(&listings, &report->view);
	fputs(",\n\"listings\":[", out);
	EACH (listing, listings.list) {
		if (!listing->whole->frame->file)
			continue;
		fputs(json_comma(count++), out);
		print_listing(&lister, listing);
	}
	fputc(']', out);
	listings_deinit(&listings);
	sources_deinit(&lister.sources);
}
