#include "cli/deliver.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/viewer.h"

static bool is_standard_output(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

bool deliver_prepare(struct options *options, struct error *err)
{
	const char *path = is_standard_output(options->output) ? NULL : options->output;
	const struct report_format *named = path ? format_for_file(path) : NULL;

	if (options->format == format_called("waits") && named && named->write != text_write) {
		options->format = named;
		options_choose_wait_time(options);
	}
	if (options->format && options->format->needs_base && named &&
	    (named->write == json_write || named->write == html_write))
		options->format = named;
	options->is_format_open = !options->format;
	if (!options->format && path && strchr(path_name(path), '.')) {
		options->format = format_for_file(path);
		if (!options->format)
			return fail(
				err,
				"-o %s: its extension names no format. Add one, such as --text or "
				"--html",
				path);
	}
	options->format = options->format ? options->format : format_called("text");

	if (options->is_format_open && options->format->write == text_write &&
	    options_has_gate(options))
		options->format = format_called("compare");

	const struct report_format *format = options->format;

	options->is_format_open &= format->write == text_write;
	if (options->separate_threads && (format->viewer || (!path && !format->is_for_files)))
		return fail(err,
			    "--separate-threads writes files: use it with --callgrind or -o FILE");
	return path || !format->binary || !isatty(STDOUT_FILENO) ||
	       fail(err,
		    "--%s is not text, so it is not sent to a terminal. Add -o FILE, or redirect "
		    "it",
		    format->name);
}

static const struct region *region_of(void *resolver, uint32_t mapping)
{
	return &resolver_bind(resolver, mapping)->region;
}

static const char *title_of(const struct inputs *inputs)
{
	if (inputs->profile.has_several_processes)
		return inputs->profile.recordings.at->path;
	if (inputs->search.program)
		return inputs->search.program;
	EACH (mapping, inputs->profile.mappings)
		if (mapping->is_program)
			return mapping->path;
	return inputs->profile.recordings.at->path;
}

static bool is_input(const struct inputs *inputs, const char *path)
{
	struct stat target, other;

	if (is_standard_output(path) || stat(path, &target) != 0 || !S_ISREG(target.st_mode))
		return false;
	for (size_t i = 0; i <= inputs->profiles.count; i++) {
		const char *input = i ? inputs->profiles.at[i - 1] : inputs->search.program;

		if (input && stat(input, &other) == 0 && other.st_dev == target.st_dev &&
		    other.st_ino == target.st_ino)
			return true;
	}
	return false;
}

static bool write_file(struct inputs *inputs, struct report *report, const char *path,
		       struct error *err)
{
	struct output output;

	if (is_input(inputs, path))
		return fail(err, "%s is one of the inputs, so it is not overwritten", path);
	if (!output_open(&output, path, err))
		return false;
	/* A pager or a filter may be drawing on the same terminal. */
	if (!is_standard_output(path) || lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0)
		progress_stage(&inputs->progress, "writing the report", NULL);

	bool written = report_write(output.file, report, err);

	progress_stop(&inputs->progress);
	return output_close(&output, written, err);
}

/* Inserts the thread's ids before the file extension, if there is one. */
static char *thread_file(const char *path, const struct thread *thread)
{
	const char *name = path_name(path), *extension = strchr(name + (*name == '.'), '.');

	if (!extension || starts_with(name, "callgrind."))
		extension = name + strlen(name);
	return string_format("%.*s.%" PRIu64 "-%" PRIu64 "%s", (int)(extension - path), path,
			     thread->pid, thread->tid, extension);
}

static bool write_threads(struct inputs *inputs, struct report *report,
			  struct report_options *options, const char *path, struct error *err)
{
	struct map done = { 0 };
	struct view view;
	struct filter filter = options->filter;

	if (!inputs->profile.kind.is_backtrace)
		filter.value = report_value(report->format, options);

	bool written = view_build(&view, &inputs->profile, &filter, err);

	EACH (entry, view.entries) {
		const struct thread *thread = &inputs->profile.threads.at[entry->sample->thread];

		if (!written || map_slot(&done, thread->pid, thread->tid)->number++)
			continue;

		char *file = thread_file(is_standard_output(path) ? "callgrind.out" : path, thread);

		options->filter.only_thread = thread;
		written = write_file(inputs, report, file, err);
		if (written)
			notice(&inputs->notices, "wrote %s, for thread %" PRIu64 " (%s)", file,
			       thread->tid, thread->name);
		free(file);
	}
	written = written &&
		  (done.count || fail(err, "no thread has samples, so no file was written"));
	map_deinit(&done);
	view_deinit(&view);
	return written;
}

/* The file is not removed, since a viewer may read it after its command has returned. */
static bool show(struct inputs *inputs, struct report *report, const struct options *options,
		 struct error *err)
{
	const struct report_format *format = report->format;
	const char *temporary = getenv("TMPDIR"), *path = options->output;
	struct pool *pool = &inputs->search.pool;

	if (is_standard_output(path)) {
		char *directory = string_format("%s/crossprof-XXXXXX",
						temporary && *temporary ? temporary : "/tmp");
		bool made = mkdtemp(directory) ||
			    fail(err, "cannot make %s: %s", directory, strerror(errno));

		path = format->graphviz
			       ? pool_format(pool, "%s/graph.%.*s", directory,
					     (int)strcspn(format->graphviz, "2"), format->graphviz)
			       : pool_format(pool, "%s/callgrind.out", directory);
		free(directory);
		if (!made)
			return false;
	}
	if (!write_file(inputs, report, path, err))
		return false;
	return viewer_run(format->viewer, path, options->scale, err);
}

bool deliver(struct inputs *inputs, const struct options *options, struct error *err)
{
	struct report_options chosen = options->report;
	struct report report;

	report_init(&report, &inputs->profile, &chosen, options->format, title_of(inputs),
		    &inputs->notices, region_of, &inputs->resolver);
	chosen.sources.roots = &inputs->search;
	if (options->format->viewer)
		return show(inputs, &report, options, err);
	if (options->separate_threads)
		return write_threads(inputs, &report, &chosen, options->output, err);
	return write_file(inputs, &report, options->output, err);
}
