/* --samples and --symbols: a line per sample, in the order of the input. */
#include <inttypes.h>

#include "base/text.h"
#include "profile/kernel.h"
#include "report/formats.h"

static void print_location(FILE *out, const struct view *view, uint32_t step)
{
	const struct location *location = view_location(view, step);

	if (location->mapping != NO_MAPPING) {
		const char *path = view->profile->mappings.at[location->mapping].path;

		text_print(out, profile_module_name(path), "");
		fprintf(out, "+0x%" PRIx64, location->vaddr);
	} else {
		text_print(out, function_full_name(view_function(view, step)), "");
	}
}

bool samples_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	const struct view *view = &report->view;

	EACH (entry, view->entries) {
		const struct sample *sample = entry->sample;
		const struct thread *thread = &report->profile->threads.at[sample->thread];

		if (report->profile->recordings.at[sample->recording].is_superseded)
			continue;
		fprintf(out, "%" PRIu64 ".%06" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t",
			sample->time_us / 1000000, sample->time_us % 1000000, thread->pid,
			thread->tid);
		text_print(out, thread->name, "");
		fprintf(out, "\t%" PRId64, entry->count);
		for (uint32_t step = entry->step; step != NO_STEP;
		     step = view->steps.at[step].caller) {
			if (!view_ends_location(view, step) ||
			    view_location(view, step)->is_restored ||
			    kernel_is_call(view->profile, view_location(view, step)))
				continue;
			fputc('\t', out);
			print_location(out, view, step);
		}
		fputc('\n', out);
	}
	return true;
}

bool symbols_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	const struct view *view = &report->view;

	EACH (entry, view->entries) {
		uint32_t step = entry->step;

		while (!view_ends_location(view, step))
			step = view->steps.at[step].caller;
		text_print(out,
			   view_location(view, step)->mapping == NO_MAPPING
				   ? "??"
				   : function_full_name(view_function(view, step)),
			   "");
		fputc('\n', out);
	}
	return true;
}
