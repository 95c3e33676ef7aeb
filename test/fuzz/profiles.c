/* The readers of profiles, and all that follows them. */
#include <string.h>

#include "base/compression.h"
#include "base/cursor.h"
#include "coredump/unpack.h"
#include "perf/perf.h"
#include "profile/heap.h"
#include "profile/journal.h"
#include "profile/proto.h"
#include "profile/raw.h"
#include "report/formats.h"
#include "resolve/advice.h"
#include "resolve/names.h"
#include "resolve/resolver.h"
#include "resolve/summary.h"
#include "sysroot/bundle.h"
#include "targets.h"

struct trial {
	struct notices notices;
	struct search search;
	struct profile profile;
	struct resolver resolver;
	const struct report_format *format;
	bool prefers_waits;
};

/* FUZZ_PROGRAM is the program of the seeds, so that their samples reach the unwinder. */
static void begin(struct trial *trial, struct bytes input)
{
	*trial = (struct trial){ .search.program = getenv("FUZZ_PROGRAM"),
				 .format = &report_formats[input.size % report_format_count] };
	if (trial->format->graphviz)
		trial->format = format_called("dot");
	trial->profile.keeping = trial->format->keeping;
	trial->profile.wants_history = trial->format->needs_history;
	trial->prefers_waits = input.size % 3;
	trial->profile.wants_peak = input.size % 7 == 3;
	resolver_init(&trial->resolver, &trial->profile, &trial->search, &trial->notices, NULL,
		      (struct ingest_options){ .keeps_deepest = true,
					       .from_us = 100,
					       .to_us = input.size % 11 == 5 ? 60000 : 0 });
}

static const struct region *region_of(void *resolver, uint32_t mapping)
{
	return &resolver_bind(resolver, mapping)->region;
}

static void finish(struct trial *trial, bool was_read)
{
	struct report_options options = { .nodecount = UNSET,
					  .maxdegree = UNSET,
					  .nodefraction = UNSET,
					  .edgefraction = UNSET,
					  .fail_above = UNSET,
					  .stacks = true,
					  .subject = "^[hm]",
					  .sources.roots = &trial->search };
	struct report report;
	struct error err;

	if (was_read) {
		struct resolver *resolver = &trial->resolver;
		FILE *nowhere = fopen("/dev/null", "w");
		const bool is_of_waits = trial->profile.kind.has_waits &&
					 (trial->prefers_waits || trial->format->is_of_waits);
		const struct health *health =
			is_of_waits ? &resolver->wait_health : &resolver->health;

		options.filter.value =
			is_of_waits ? kind_waits.types[WAITS_MICROSECONDS].name : NULL;
		ingest_finish(resolver->ingest, &resolver->wait_health);
		names_resolve(&resolver->binder, NULL, (struct naming_options){ 0 });
		summary_fill(&resolver->binder, health, true);
		summary_fill_waits(&trial->profile, &resolver->wait_health);
		advice_give(&resolver->binder, health,
			    (struct advice_options){ .verbose = true,
						     .has_stacks = true,
						     .added_waits = trial->profile.kind.has_waits
									    ? &resolver->wait_health
									    : NULL });
		summary_keep_notices(&trial->profile, &trial->notices);
		report_init(&report, &trial->profile, &options, trial->format, "title",
			    &trial->notices, region_of, resolver);
		report_write(nowhere, &report, &err);
		fclose(nowhere);
	}
	resolver_deinit(&trial->resolver);
	profile_deinit(&trial->profile);
	search_deinit(&trial->search);
	notices_drop(&trial->notices);
}

static bool read_profile(struct trial *trial, const char *path, struct bytes contents)
{
	const struct ingest_input input = { .path = path, .contents = contents };
	struct error err;

	return ingest_profile(trial->resolver.ingest, input, &err);
}

static void read_and_report(struct bytes input)
{
	struct trial trial;

	begin(&trial, input);
	finish(&trial, read_profile(&trial, "app.0001.heap", input));
}

/* Fixes each record's checksum, or no mutation would get past it. Inputs of even size are left as
 * they are, to exercise the code that skips damage. */
static void seal(byte_buffer *journal)
{
	struct cursor in = { .bytes = { journal->at, journal->count } };

	cursor_bytes(&in, JOURNAL_HEADER_SIZE);
	while (journal->count % 2 && cursor_remaining(&in)) {
		size_t start = in.offset;

		cursor_bytes(&in, 1);
		cursor_bytes(&in, cursor_uleb(&in));

		uint32_t sum = (uint32_t)crc32_z(0, journal->at + start, in.offset - start);

		if (cursor_bytes(&in, sizeof(sum)).size)
			memcpy(journal->at + in.offset - sizeof(sum), &sum, sizeof(sum));
	}
}

void fuzz_journal(struct bytes input)
{
	byte_buffer journal = { 0 };

	buffer_append(&journal, input);
	seal(&journal);
	journal.at = reallocate(journal.at, journal.count, 1);
	read_and_report((struct bytes){ journal.at, journal.count });
	RELEASE(journal);
}

void fuzz_gperftools(struct bytes input)
{
	if (input.size && !*input.data)
		read_and_report(input);
}

/* A NUL and a journal may follow the dump's text. The journal is sealed, and then wrapped as the
 * agent does. */
void fuzz_heap(struct bytes input)
{
	const uint8_t *nul = heap_has_magic(input) ? memchr(input.data, 0, input.size) : NULL;
	byte_buffer dump = { 0 }, journal = { 0 };

	if (!nul) {
		/* A dump may follow other text, and text that is none is told from pprof's others.
		 */
		if (input.size && *input.data)
			read_and_report(input);
		return;
	}
	buffer_append(&dump, (struct bytes){ input.data, (size_t)(nul - input.data) });
	buffer_append(&dump, (struct bytes){ (const uint8_t *)EMBEDDED_TAG, strlen(EMBEDDED_TAG) });
	buffer_append(&journal,
		      (struct bytes){ nul + 1, (size_t)(input.data + input.size - nul) - 1 });
	seal(&journal);
	EACH (byte, journal) {
		bool escaped = *byte == '\n' || *byte == '\r' || *byte == EMBEDDED_ESCAPE || !*byte;

		if (escaped)
			*PUSH(dump) = EMBEDDED_ESCAPE;
		*PUSH(dump) = escaped ? *byte ^ EMBEDDED_ESCAPE_XOR : *byte;
	}
	*PUSH(dump) = '\n';
	dump.at = reallocate(dump.at, dump.count, 1);
	read_and_report((struct bytes){ dump.at, dump.count });
	RELEASE(dump);
	RELEASE(journal);
}

void fuzz_proto(struct bytes input)
{
	if (proto_is_profile(input))
		read_and_report(input);
}

void fuzz_raw(struct bytes input)
{
	if (raw_has_magic(input))
		read_and_report(input);
}

void fuzz_perf_data(struct bytes input)
{
	if (perf_has_magic(input))
		read_and_report(input);
}

void fuzz_core(struct bytes input)
{
	if (core_has_magic(input))
		read_and_report(input);
}

void fuzz_maps(struct bytes input)
{
	struct trial trial;

	begin(&trial, input);
	ingest_addresses(trial.resolver.ingest, input, (struct mapping){ 0 });
	finish(&trial, true);
}

/* The input is the archive before compression. */
void fuzz_bundle(struct bytes input)
{
	struct memory_stream compressed;
	struct bundle bundle = { 0 };
	struct error err;
	struct trial trial;
	bool read = false;

	begin(&trial, input);
	compress_gzip(memory_stream_open(&compressed), input);

	struct bytes contents = memory_stream_end(&compressed);

	if (bundle_has_magic(contents) &&
	    bundle_open(&bundle, "bundle", contents, &trial.search, &trial.notices, &err))
		EACH (profile, bundle.profiles)
			read |= read_profile(&trial, "bundle", *profile);
	finish(&trial, read);
	bundle_close(&bundle);
	free(compressed.text);
}
