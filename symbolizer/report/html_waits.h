/* The part of the HTML report's data that is about waits and locks. page-lanes-model.js describes
 * it. */
#pragma once

#include "report/report.h"
#include "report/threads.h"

/* Each prints members of the top object, after a comma. `threads` is the page's list. */
void html_print_waits(FILE *out, const struct report *report, thread_list threads);
void html_print_deadlocks(FILE *out, const struct report *report);
