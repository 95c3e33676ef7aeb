#include "heap/findings.h"

#include "core/environment.h"
#include "core/lease.h"
#include "core/log.h"
#include "core/modules.h"
#include "core/output_name.h"
#include "core/text.h"
#include "heap/dump_schedule.h"
#include "heap/worker.h"

static struct output_name folder;
static bool is_fetched;

void findings_init(void)
{
	const char *given = environment_get("HEAP_CHECK_DUMP_DIRECTORY");

	output_name_init(&folder, given && *given ? given : "/tmp", false);
	is_fetched = lease_is_given();
}

static const char *program_name(void)
{
	const struct module_table *table = modules_current();
	const char *name = "program";

	for (const struct module *module = table->modules; module < table->modules + table->count;
	     module++)
		for (const char *at = module->path; module->is_program && *at; at++)
			if (*at == '/')
				name = at + 1;
	return name;
}

void findings_write(const char *suffix, const char *flags, dump_writer *write, const void *what)
{
	char name[OUTPUT_NAME_MAX], path[SYS_PATH_MAX];

	/* A dump that is waiting has the same temporary name. */
	dump_schedule_commit();
	text_format(name, sizeof(name), "%s.%d.%s", program_name(), (int)sys(getpid), suffix);
	text_format(path, sizeof(path), "%s/.", folder.path);

	int directory = worker_directory(path, true);
	int fd = directory < 0 ? directory : dump_begin_file(write, what, directory);
	long result = fd < 0 ? fd : dump_commit_file(fd, directory, name);

	if (result)
		log_problem("cannot write %s/%s: %s. Set HEAP_CHECK_DUMP_DIRECTORY", folder.path,
			    name, text_error(result));
	else if (!is_fetched)
		log_line("To see where, run on the host: crossprof %s%s %s/%s", flags,
			 program_name(), folder.path, name);
}
