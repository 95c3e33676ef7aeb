/* The commands of crossprof-sysroot, one file each. None has search logic of its own. */
#pragma once

#include "cli/inputs.h"

/* Beside 0, 1 and 2: the command did its work, but a module is still missing or mismatched. */
#define EXIT_INCOMPLETE 3

struct job {
	const struct command_line *line;
	string_list operands; /* After the command. */
	const char *output, *ssh, *event, *kallsyms;
	bool verbose, json, strict;
	struct inputs inputs; /* Loaded, for the commands that take profiles. */
};

/* Each returns the exit status. */
int check_run(struct job *job);
int fake_root_run(struct job *job);
int pull_run(struct job *job);
int index_run(struct job *job);
int bundle_run(struct job *job);

/* Shares are of the CPU time, unless there are only waits. */
static inline const struct health *job_health(const struct job *job)
{
	const struct resolver *resolver = &job->inputs.resolver;

	return resolver->health.total ? &resolver->health : &resolver->wait_health;
}

static inline const struct module_health *figures(const struct job *job,
						  const struct bound_module *bound)
{
	return health_of_module(job_health(job), bound);
}

/* Whether the module is a file that some stack passes through. */
static inline bool is_needed(const struct job *job, const struct bound_module *bound)
{
	return !bound->is_region &&
	       (figures(job, bound)->involved ||
		health_of_module(&job->inputs.resolver.wait_health, bound)->involved);
}

/* Where a tree keeps a file whose board path belongs to another. The search finds it by name. */
const char *place_of_other_build(struct job *job, const struct bound_module *bound);

/* Names each needed module that has no file. Returns success if there is none. */
int report_absent(struct job *job, const char *consequence);
