#include "cli/verdict.h"

#include "report/gate.h"
#include "resolve/strict.h"

/* Only --thread and --process narrow it. The other filters go by names, which may be wrong. */
static bool check_modules(struct inputs *inputs, const struct options *options)
{
	const struct profile *profile = &inputs->profile;
	const struct filter filter = { .thread = options->report.filter.thread,
				       .process = options->report.filter.process,
				       .keeps_every_value = true };
	bool *stacks = allocate(profile->stacks.count, sizeof(*stacks));
	struct view view;
	struct error err;
	bool is_sound = view_build(&view, profile, &filter, &err);

	if (!is_sound)
		notice(&inputs->notices, "%s", err.text);
	EACH (entry, view.entries)
		stacks[entry->sample->stack] = true;
	is_sound = is_sound && strict_check(&inputs->resolver.binder, stacks);
	view_deinit(&view);
	free(stacks);
	return is_sound;
}

int verdict_give(struct inputs *inputs, const struct options *options)
{
	struct report report;

	if ((options->strict || options_has_gate(options)) && !check_modules(inputs, options))
		return EXIT_BAD_MODULE;
	if (!options_has_gate(options))
		return EXIT_SUCCESS;
	if (inputs->left_out) {
		notice(&inputs->notices, "the gate cannot decide: %s was left out",
		       inputs->left_out);
		return EXIT_FAILURE;
	}
	report_init(&report, &inputs->profile, &options->report, options->format, NULL,
		    &inputs->notices, NULL, NULL);

	const enum gate_verdict verdict = gate_judge(&report);

	return verdict == GATE_PASSED   ? EXIT_SUCCESS
	       : verdict == GATE_FAILED ? EXIT_REGRESSION
					: EXIT_FAILURE;
}
