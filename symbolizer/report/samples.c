/* --samples: a line of tab-separated fields per sample. docs/reports.md lists them. */
#include <inttypes.h>

#include "base/text.h"
#include "report/report.h"

static void print_location(FILE *out, const struct profile *profile,
			   const struct location *location)
{
	if (location->mapping != NO_MAPPING) {
		text_print(out, path_name(profile->mappings.at[location->mapping].path), "");
		fprintf(out, "+0x%" PRIx64, location->vaddr);
	} else {
		fputs(profile->functions.at[profile->frames.at[location->first_frame].function]
			      .name,
		      out);
	}
}

void samples_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	(void)options;
	EACH (sample, profile->samples) {
		const struct thread *thread = &profile->threads.at[sample->thread];

		fprintf(out, "%" PRIu64 ".%06" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t",
			sample->time_us / 1000000, sample->time_us % 1000000, thread->pid,
			thread->tid);
		text_print(out, thread->name, "");
		fprintf(out, "\t%" PRIu64, (uint64_t)sample->values[profile->default_type]);
		for (uint32_t at = sample->stack; at != NO_STACK;
		     at = profile->stacks.at[at].caller) {
			fputc('\t', out);
			print_location(out, profile,
				       &profile->locations.at[profile->stacks.at[at].location]);
		}
		fputc('\n', out);
	}
}
