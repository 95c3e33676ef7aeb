/*
 * What the reader of a picture must know, as short sentences. A picture is passed on without its
 * command line and the messages that came with it.
 */
#pragma once

#include "report/report.h"

/* Both lists are empty for a sound profile that is shown whole. The text is not yet escaped. */
struct caveats {
	string_list changes; /* What the flags have filtered or changed. */
	string_list flaws;   /* What is wrong with the data. */
	struct pool pool;
};

/* For a writer to call. */
void caveats_find(struct caveats *caveats, const struct report *report);
void caveats_deinit(struct caveats *caveats);
