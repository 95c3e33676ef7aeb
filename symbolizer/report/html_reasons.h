/* For the HTML report: why a frame has no name, or no source line. */
#pragma once

#include "profile/profile.h"

/* The sentences that the page refers to, each once. A zeroed one is empty. */
struct reasons {
	string_list texts;
	struct map numbers; /* From a text to its index, plus one. */
	struct pool pool;
};

/* Prints the member `why_unnamed` and a comma, unless the frame is a function with a name. */
void reasons_print_unnamed(FILE *out, struct reasons *reasons, const struct profile *profile,
			   const struct frame *frame);

/* Prints a comma and the reason's index, unless the frame has a line. */
void reasons_print_no_line(FILE *out, struct reasons *reasons, const struct profile *profile,
			   const struct frame *frame);

void reasons_deinit(struct reasons *reasons);
