/* crossprof-sysroot: checks, gathers and keeps the files that profiles need. */
#include <string.h>

#include "base/file.h"
#include "commands.h"
#include "profile/kernel_file.h"
#include "resolve/summary.h"

#define PROGRAM "crossprof-sysroot"

enum {
	FLAG_OUTPUT,
	FLAG_SSH,
	FLAG_EVENT,
	FLAG_KALLSYMS,
	FLAG_JSON,
	FLAG_STRICT,
	FLAG_VERBOSE,
	FLAG_HELP,
	FLAG_VERSION,
};

static const struct flag own_flags[] = {
	{ "o", "PATH", "what to write", FLAG_OUTPUT, 0 },
	{ "output", "PATH", NULL, FLAG_OUTPUT, 0 },
	{ "ssh", "COMMAND", "pull: how to reach the board, such as 'ssh -p 2222'", FLAG_SSH, 0 },
	{ "event", "NAME", "which event of a perf.data needs the files", FLAG_EVENT, 0 },
	{ "kallsyms", "FILE", "bundle: add the kernel's names, for a perf.data", FLAG_KALLSYMS, 0 },
	{ "json", NULL, "check: print JSON", FLAG_JSON, 0 },
	{ "strict", NULL, "check: count an unverified module as a failure", FLAG_STRICT, 0 },
	{ "verbose", NULL, "check: list each path that was tried", FLAG_VERBOSE, 0 },
	{ "help", NULL, "print this", FLAG_HELP, 0 },
	{ "h", NULL, NULL, FLAG_HELP, 0 },
	{ "version", NULL, "print the version", FLAG_VERSION, 0 },
};

static const struct command {
	const char *name, *usage, *help;
	int (*run)(struct job *job);
	size_t other_operands; /* Trailing operands that are not profiles. SIZE_MAX means all. */
} commands[] = {
	{ "check", "[PROGRAM] PROFILE", "says which file serves each module", check_run, 0 },
	{ "fake-root", "[PROGRAM] PROFILE -o DIR", "links those files at their board paths",
	  fake_root_run, 0 },
	{ "pull", "[PROGRAM] PROFILE USER@BOARD -o DIR", "copies the missing ones over ssh",
	  pull_run, 1 },
	{ "index", "DIR... -o STORE", "stores binaries and debug files by build id", index_run,
	  SIZE_MAX },
	{ "bundle", "[PROGRAM] PROFILE -o FILE", "archives a profile with all that it needs",
	  bundle_run, 0 },
};

const char *place_of_other_build(struct job *job, const struct bound_module *bound)
{
	struct pool *pool = &job->inputs.search.pool;

	return pool_format(pool, "/other-builds/%s%s", bound->build_id,
			   root_normalize(bound->path, pool));
}

int report_absent(struct job *job, const char *consequence)
{
	int status = EXIT_SUCCESS;

	EACH (bound, job->inputs.resolver.binder.modules) {
		const struct module *module = (*bound)->module;

		if (!is_needed(job, *bound) || module_file(module))
			continue;
		notice(&job->inputs.notices, "%s: %s, so %s. %s", (*bound)->path,
		       identity_name((*bound)->files->verdict.identity), consequence,
		       summary_next_step(*bound));
		status = EXIT_INCOMPLETE;
	}
	return status;
}

static void print_help(void)
{
	puts("Usage: " PROGRAM " COMMAND [options] ...\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %s %s\n\t%s\n", commands[i].name, commands[i].usage, commands[i].help);
	puts("\nFinding the board's files:");
	flags_print_help(stdout, search_flags, search_flag_count);
	puts("\nOptions:");
	flags_print_help(stdout, own_flags, COUNT_OF(own_flags));
	puts("\nExit status: 0 if all is well, 1 on failure, 2 for wrong usage,\n"
	     "3 if a module that has samples is missing or mismatched.");
}

static const struct command *choose_command(struct job *job, struct error *err)
{
	string_list words = job->line->operands;

	fail(err, "no command was given");
	for (size_t i = 0; words.count && i < COUNT_OF(commands); i++) {
		const struct command *command = &commands[i];

		if (strcmp(command->name, *words.at) != 0) {
			fail(err, "there is no command '%s'", *words.at);
			continue;
		}
		job->operands = (string_list){ words.at + 1, words.count - 1, 0 };
		if (job->operands.count > (command->other_operands == 1) &&
		    (job->output && *job->output) == (command->run != check_run))
			return command;
		fail(err, "usage: " PROGRAM " %s %s", command->name, command->usage);
		break;
	}
	return NULL;
}

static bool load(struct job *job, string_list profiles)
{
	struct kernel_file kallsyms = { 0 };
	const struct input_options options = {
		.ingest = { .event = job->event, .kallsyms = job->kallsyms ? &kallsyms : NULL },
	};
	struct error err;
	bool loaded = !job->kallsyms ||
		      kernel_file_read(&kallsyms, job->kallsyms, &job->inputs.notices, &err);

	if (!loaded)
		notice(&job->inputs.notices, "%s", err.text);
	loaded = loaded && inputs_load(&job->inputs, job->line, profiles, &options);
	kernel_file_deinit(&kallsyms);
	return loaded;
}

static int run_command(struct job *job, const struct command *command)
{
	string_list profiles = job->operands;

	if (command->other_operands == SIZE_MAX)
		return command->run(job);
	profiles.count -= command->other_operands;
	/* What an earlier pull has fetched is no longer missing. */
	if (command->run == pull_run && is_directory(job->output))
		search_add_root(&job->inputs.search, job->output, ROOT_SYSROOT,
				&job->inputs.notices);
	return load(job, profiles) ? command->run(job) : EXIT_FAILURE;
}

/* False if a flag has already done all that was asked. */
static bool apply_flags(struct job *job)
{
	EACH (given, job->line->flags) {
		int id = given->flag->id;

		job->output = id == FLAG_OUTPUT ? given->value : job->output;
		job->ssh = id == FLAG_SSH ? given->value : job->ssh;
		job->event = id == FLAG_EVENT ? given->value : job->event;
		job->kallsyms = id == FLAG_KALLSYMS ? given->value : job->kallsyms;
		job->json |= id == FLAG_JSON;
		job->strict |= id == FLAG_STRICT;
		job->verbose |= id == FLAG_VERBOSE;
		if (id == FLAG_HELP)
			print_help();
		if (id == FLAG_VERSION)
			puts(PROGRAM " " CROSSPROF_VERSION);
		if (id == FLAG_HELP || id == FLAG_VERSION)
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	struct command_line line = { 0 };
	struct job job = { .line = &line, .ssh = "ssh" };
	const struct command *command = NULL;
	int status = EXIT_USAGE;
	struct error err;

	flags_know(&line, search_flags, search_flag_count);
	flags_know(&line, own_flags, COUNT_OF(own_flags));

	bool parsed = flags_parse(&line, argc, argv, &err);

	if (parsed && !apply_flags(&job))
		status = EXIT_SUCCESS;
	else if (parsed && (command = choose_command(&job, &err)))
		status = run_command(&job, command);
	else
		notice(&job.inputs.notices, "%s. Try '" PROGRAM " --help'", err.text);
	notices_flush(&job.inputs.notices, PROGRAM);
	inputs_deinit(&job.inputs);
	command_line_deinit(&line);
	return flags_finish_output(PROGRAM, status);
}
