#include "report/report.h"

const struct report_format report_formats[] = {
	{ "text", "a table of functions by their own cost (the default)", text_write, false },
	{ "top", "the same", text_write, false },
	{ "collapsed", "one line per stack, for flame graph tools", collapsed_write, false },
	{ "samples", "one line per sample, with its time, thread and addresses", samples_write,
	  true },
};

const size_t report_format_count = COUNT_OF(report_formats);
