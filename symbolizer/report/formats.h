/* The only list of formats. Option parsing, --help, -o and the prompt all walk it. */
#pragma once

#include "report/report.h"

extern const struct report_format report_formats[];
extern const size_t report_format_count;

/* Each is null if there is none. */
const struct report_format *format_called(const char *name);
const struct report_format *format_for_file(const char *path);

/* Whether they are two names of one format. */
bool format_is_same(const struct report_format *a, const struct report_format *b);

/*
 * Whether `format` may be named beside `other`, which is then written. It still chooses the value
 * if it is of waits, and still needs its base. No chain of these leads back to its start.
 */
bool format_gives_way(const struct report_format *format, const struct report_format *other);

report_writer text_write, compare_write, modules_write, threads_write, processes_write,
	callers_write, collapsed_write, samples_write, symbols_write, list_write, disasm_write,
	dot_write, graphviz_write, flame_write, html_write, callgrind_write, proto_write, raw_write,
	json_write, growth_write, leaks_write, backtrace_write, stack_use_write, waits_write,
	locks_write, perf_script_write;
