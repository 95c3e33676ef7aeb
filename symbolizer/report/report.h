/* The table of formats. Option parsing and --help both walk it. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum granularity {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
	BY_ADDRESS,
};

struct report_options {
	enum granularity granularity;
	bool by_cumulative;
};

struct report_format {
	const char *name, *help;
	void (*write)(FILE *out, const struct profile *profile,
		      const struct report_options *options);
	bool needs_each_sample;
};

extern const struct report_format report_formats[];
extern const size_t report_format_count;

void text_write(FILE *out, const struct profile *profile, const struct report_options *options);
void collapsed_write(FILE *out, const struct profile *profile,
		     const struct report_options *options);
void samples_write(FILE *out, const struct profile *profile, const struct report_options *options);
