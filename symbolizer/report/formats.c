#include "report/formats.h"

#include <string.h>

#include "base/text.h"

const struct report_format report_formats[] = {
	{ .name = "text",
	  .help = "a table of functions by self cost (the default)",
	  .write = text_write,
	  .extensions = ".txt .text",
	  .is_for_terminal = true,
	  .names_only = true },
	{ .name = "top",
	  .help = "the same",
	  .write = text_write,
	  .same_as = "text",
	  .names_only = true },
	{ .name = "tree",
	  .help = "the same, with each one's callers and callees",
	  .write = callers_write },
	{ .name = "peek",
	  .subject = "REGEX",
	  .help = "the callers and callees of some functions",
	  .write = callers_write },
	{ .name = "list",
	  .subject = "REGEX",
	  .help = "their source, with the cost of each line",
	  .write = list_write },
	{ .name = "disasm",
	  .subject = "REGEX",
	  .help = "their instructions, with the cost of each",
	  .write = disasm_write },
	{ .name = "threads",
	  .help = "a table of threads",
	  .write = threads_write,
	  .names_only = true,
	  .keeping = KEEP_THREADS },
	{ .name = "processes",
	  .help = "a table of processes, with their user and kernel parts",
	  .write = processes_write,
	  .names_only = true },
	{ .name = "modules",
	  .help = "a table of the program and its libraries",
	  .write = modules_write,
	  .names_only = true },
	{ .name = "growth",
	  .help = "the call sites that keep growing over heap dumps",
	  .write = growth_write,
	  .compares_dumps = true,
	  .refuses_base = true },
	{ .name = "leaks",
	  .help = "the direct and indirect leaks of a leak check",
	  .write = leaks_write },
	{ .name = "html",
	  .help = "an HTML report with every view, which works offline",
	  .write = html_write,
	  .compares_dumps = true,
	  .roots_at_process = true,
	  .extensions = ".html .htm",
	  .keeping = KEEP_TIMELINE },
	{ .name = "flamegraph",
	  .help = "a flame graph as SVG, with zoom and search",
	  .write = flame_write,
	  .keeps_stacks_apart = true,
	  .roots_at_process = true,
	  .extensions = "flame.svg flamegraph.svg",
	  .names_only = true },
	{ .name = "dot",
	  .help = "the call graph, for Graphviz",
	  .write = dot_write,
	  .roots_at_process = true,
	  .extensions = ".dot .gv" },
	{ .name = "svg",
	  .help = "the call graph as SVG",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .extensions = ".svg",
	  .graphviz = "svg" },
	{ .name = "pdf",
	  .help = "... as PDF",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .extensions = ".pdf",
	  .graphviz = "pdf",
	  .binary = true },
	{ .name = "png",
	  .help = "... as PNG",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .extensions = ".png",
	  .graphviz = "png",
	  .binary = true },
	{ .name = "gif",
	  .help = "... as GIF",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .extensions = ".gif",
	  .graphviz = "gif",
	  .binary = true },
	{ .name = "ps",
	  .help = "... as PostScript",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .extensions = ".ps",
	  .graphviz = "ps2" },
	{ .name = "web",
	  .help = "... in the browser",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .graphviz = "svg",
	  .viewer = "" },
	{ .name = "gv",
	  .help = "... in gv",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .graphviz = "ps2",
	  .viewer = "gv" },
	{ .name = "evince",
	  .help = "... in evince",
	  .write = graphviz_write,
	  .roots_at_process = true,
	  .graphviz = "pdf",
	  .viewer = "evince" },
	{ .name = "callgrind",
	  .help = "lines and calls, for KCachegrind",
	  .write = callgrind_write,
	  .extensions = ".callgrind callgrind.out",
	  .is_for_files = true,
	  .positive_by = BY_LINE },
	{ .name = "kcachegrind",
	  .help = "the same, in KCachegrind",
	  .write = callgrind_write,
	  .viewer = "kcachegrind",
	  .positive_by = BY_LINE },
	{ .name = "collapsed",
	  .help = "one line per stack, for flame graph tools",
	  .write = collapsed_write,
	  .keeps_stacks_apart = true,
	  .roots_at_process = true,
	  .extensions = ".collapsed .folded",
	  .names_only = true },
	{ .name = "proto",
	  .help = "gzipped profile.proto, with every name",
	  .write = proto_write,
	  .extensions = ".pb.gz .pprof .pb",
	  .keeping = KEEP_THREADS,
	  .binary = true },
	{ .name = "raw",
	  .help = "the profile with its names, in Perl pprof's raw format",
	  .write = raw_write,
	  .extensions = ".raw",
	  .binary = true,
	  .positive_by = BY_ADDRESS },
	{ .name = "json",
	  .help = "functions, stacks, threads and modules as JSON",
	  .write = json_write,
	  .extensions = ".json",
	  .keeping = KEEP_THREADS },
	{ .name = "samples",
	  .help = "one line per sample, with its time, thread and addresses",
	  .write = samples_write,
	  .roots_at_process = true,
	  .keeping = KEEP_EACH },
	{ .name = "symbols",
	  .help = "the name of each address on standard input",
	  .write = symbols_write,
	  .reads_addresses = true,
	  .keeping = KEEP_EACH },
};

const size_t report_format_count = COUNT_OF(report_formats);

const struct report_format *format_called(const char *name)
{
	for (size_t i = 0; i < report_format_count; i++)
		if (strcmp(report_formats[i].name, name) == 0)
			return &report_formats[i];
	return NULL;
}

bool format_is_same(const struct report_format *a, const struct report_format *b)
{
	return strcmp(a->same_as ? a->same_as : a->name, b->same_as ? b->same_as : b->name) == 0;
}

const struct report_format *format_for_file(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < report_format_count; i++) {
		for (const char *at = report_formats[i].extensions; at && *at; at += *at == ' ') {
			size_t size = strcspn(at, " ");

			if (size <= length && strncasecmp(path + length - size, at, size) == 0)
				return &report_formats[i];
			at += size;
		}
	}
	/* The names that KCachegrind offers to open. */
	return starts_with(path_name(path), "callgrind.") ? format_called("callgrind") : NULL;
}
