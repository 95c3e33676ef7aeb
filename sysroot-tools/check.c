/* check: a row per module, saying which file serves it and what that has to offer. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "commands.h"
#include "resolve/summary.h"

struct row {
	const struct bound_module *bound;
	uint64_t own, involved;
	const char *file, *has, *next_step;
	struct module_contents contents;
};

static int by_share(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->own != b->own)
		return COMPARE(b->own, a->own);
	return a->involved != b->involved ? COMPARE(b->involved, a->involved)
					  : strcmp(a->bound->path, b->bound->path);
}

static struct row make_row(struct job *job, const struct bound_module *bound)
{
	struct pool *pool = &job->inputs.search.pool;
	struct module *module = bound->module;
	struct module_contents has = module_survey(module);
	struct row row = { .bound = bound,
			   .own = figures(job, bound)->own,
			   .involved = figures(job, bound)->involved,
			   .file = module_file(module) ? module_file(module)->path : NULL,
			   .next_step = summary_next_step(bound),
			   .contents = has };
	const char *list =
		pool_format(pool, "%s%s%s%s%s",
			    has.symbols   ? ",symbols"
			    : has.exports ? ",exports"
					  : "",
			    has.lines ? ",lines" : "", has.debug_frame ? ",debug_frame" : "",
			    has.eh_frame ? ",eh_frame" : "", has.exidx ? ",exidx" : "");

	row.has = *list ? list + 1 : "-";
	if (!row.next_step && !module_binary(module))
		row.next_step = "Give the binary too, so that callers can be checked";
	else if (!row.next_step && !has.lines)
		row.next_step =
			"For lines and static functions, give its debug file with --debug-dir DIR";
	return row;
}

static double share(const struct job *job, uint64_t weight)
{
	return percent((double)weight, (double)job_health(job)->total);
}

static void print_field(const char *separator, const char *text)
{
	fputs(separator, stdout);
	text_print(stdout, text ? text : "-", "");
}

/* A path alone does not tell the builds in a container, or from before an update, apart. */
static bool shares_path(const struct job *job, const struct bound_module *bound)
{
	EACH (other, job->inputs.resolver.binder.modules)
		if ((*other)->path == bound->path && (*other)->build_id != bound->build_id &&
		    is_needed(job, *other))
			return true;
	return false;
}

static void print_build(const struct job *job, const struct bound_module *bound)
{
	const struct recording *first = &job->inputs.profile.recordings.at[bound->recording];

	print_field("\n\tbuild:     ", bound->build_id);
	if (first->name) {
		print_field(", first in ", first->name);
		printf(" (pid %" PRIu64 ")", first->pid);
	}
}

static void print_row(const struct job *job, const struct row *row)
{
	const struct module_files *files = row->bound->files;

	printf("%5.1f%% %6.1f%%  %-10s", share(job, row->own), share(job, row->involved),
	       identity_name(files->verdict.identity));
	print_field("  ", row->bound->path);
	print_field("  ", row->file);
	print_field("  ", row->has);
	if (shares_path(job, row->bound))
		print_build(job, row->bound);
	if (files->refused && !row->file)
		print_field("\n\trefused:   ", files->refused);
	print_field("\n\tbecause:   ", files->verdict.reason);
	if (files->debug)
		print_field("\n\tdebug:     ", files->debug->path);
	if (row->next_step)
		print_field("\n\tnext step: ", row->next_step);
	EACH (attempt, files->attempts) {
		if (!job->verbose)
			break;
		print_field("\n\ttried      ", attempt->path);
		print_field(": ", attempt->outcome);
	}
	putchar('\n');
}

static void print_member(const char *before, const char *name, const char *text)
{
	printf("%s\"%s\": ", before, name);
	if (text)
		text_print_json(stdout, text);
	else
		fputs("null", stdout);
}

static void print_json_row(struct job *job, const struct row *row)
{
	static const char *const truth[] = { "false", "true" };
	const struct bound_module *bound = row->bound;
	const struct module_contents *has = &row->contents;
	const struct module_files *files = row->bound->files;
	struct bytes id = bound->evidence.build_id;

	print_member("  {", "path", bound->path);
	print_member(", ", "build_id", id.size ? hex_of(&job->inputs.search.pool, id) : NULL);
	printf(", \"samples\": %" PRIu64 ", \"percent\": %.1f, \"percent_of_stacks\": %.1f",
	       row->own / job->inputs.profile.period_us, share(job, row->own),
	       share(job, row->involved));
	print_member(", ", "status", identity_name(files->verdict.identity));
	print_member(", ", "reason", files->verdict.reason);
	print_member(", ", "file", row->file);
	print_member(", ", "debug_file", files->debug ? files->debug->path : NULL);
	print_member(", ", "refused", row->file ? NULL : files->refused);
	printf(", \"exports\": %s, \"symbols\": %s, \"lines\": %s, \"frame_rules\": %s, \"exidx\": "
	       "%s",
	       truth[has->exports], truth[has->symbols], truth[has->lines],
	       truth[has->debug_frame || has->eh_frame], truth[has->exidx]);
	print_member(", ", "next_step", row->next_step);
	if (job->verbose) {
		fputs(", \"tried\": [", stdout);
		EACH (attempt, files->attempts) {
			print_member(attempt == files->attempts.at ? "{" : ", {", "path",
				     attempt->path);
			print_member(", ", "outcome", attempt->outcome);
			putchar('}');
		}
		putchar(']');
	}
	putchar('}');
}

int check_run(struct job *job)
{
	enum identity worst = job->strict ? IDENTITY_VERIFIED : IDENTITY_UNVERIFIED;
	VECTOR(struct row) rows = { 0 };
	int status = EXIT_SUCCESS;

	EACH (bound, job->inputs.resolver.binder.modules) {
		if (!is_needed(job, *bound))
			continue;
		*PUSH(rows) = make_row(job, *bound);
		if ((*bound)->files->verdict.identity > worst)
			status = EXIT_INCOMPLETE;
	}
	SORT(rows, by_share);
	if (job->json)
		printf("{\"samples\": %" PRIu64 ", \"modules\": [", job->inputs.profile.total);
	else
		puts(" share  stacks  status      module  file  has");
	EACH (row, rows) {
		if (!job->json) {
			print_row(job, row);
			continue;
		}
		puts(row == rows.at ? "" : ",");
		print_json_row(job, row);
	}
	if (job->json)
		puts("\n]}");
	RELEASE(rows);
	return status;
}
