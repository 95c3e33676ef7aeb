#include "plan.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* The agent keeps the time itself, and a slow board takes a while to start it. */
#define GRACE_SECONDS 2
#define MAX_NAME 64
#define MAX_TIMEOUT 1e6

static bool is_named(const struct given_flag *given, const char *name)
{
	return strcmp(given->flag->name, name) == 0;
}

static bool is_heap_value(const char *name)
{
	return starts_with(name, "inuse_") || starts_with(name, "alloc_");
}

static void read_agent_flags(struct plan *plan)
{
	const struct request *request = plan->request;

	EACH (given, request->for_agent) {
		const char *variable = request_variable_of(given);

		plan->is_outside |= !variable;
		if (!variable)
			continue;
		if (starts_with(variable, "HEAP") || is_named(given, "realtime") ||
		    is_named(given, "signal"))
			plan->needs_library = given->flag->name;
		plan->heap |= starts_with(given->flag->name, "heap");
		/* --duration limits a heap profile too, and does not ask for a CPU profile. */
		plan->cpu |= starts_with(variable, "CPUPROFILE") && !is_named(given, "duration");
	}
	plan->leaks = request_agent_flag(request, "leaks");
	plan->guard = request_agent_flag(request, "guard");
	plan->waits = request_agent_flag(request, "waits");
	plan->backtrace = request_agent_flag(request, "backtrace");
}

/* A report that needs waits or heap dumps gets them recorded. */
static void read_report_flags(struct plan *plan)
{
	EACH (given, plan->request->for_report) {
		const char *value = is_named(given, "sample_index") ? given->value : "";
		const bool needs_dumps = is_named(given, "peak") || is_named(given, "growth");

		if (needs_dumps || is_heap_value(given->flag->name) || is_heap_value(value)) {
			plan->reports_heap = true;
			plan->heap |= needs_dumps || !plan->leaks;
			plan->needs_library = given->flag->name;
		}
		if ((is_named(given, "locks") || starts_with(value, "wait")) && !plan->backtrace)
			plan->waits = plan->is_outside = true;
	}
}

static bool check_target(const struct plan *plan, struct error *err)
{
	const struct request *request = plan->request;
	const bool has_pid = request_agent_flag(request, "pid");
	const bool has_all = request_agent_flag(request, "all");

	if (plan->backtrace && !has_pid)
		return fail(err, "--backtrace needs --pid");
	if (!request->program.count && !has_pid && !has_all)
		return fail(err, "nothing to record. Give --pid, --all, or -- and then a program");
	if (has_pid && (has_all || request->program.count))
		return fail(err,
			    "--pid chooses what to sample, so give no %s with it. For ssh's port, "
			    "use --ssh 'ssh -p PORT'",
			    has_all ? "--all" : "PROGRAM");
	return !plan->is_outside || !plan->needs_library ||
	       fail(err,
		    "--%s needs a library inside the program, so it cannot be used with --all, "
		    "--pid, --outside, --waits or --event",
		    plan->needs_library);
}

static bool read_seconds(const char *flag, const char *text, double *seconds, struct error *err)
{
	char *end = NULL;

	*seconds = text ? strtod(text, &end) : 0;
	return !text || (end != text && !*end) ||
	       fail(err, "--%s takes SECONDS, not '%s'", flag, text);
}

static bool read_times(struct plan *plan, struct error *err)
{
	const struct request *request = plan->request;

	if (!read_seconds("delay", request_agent_flag(request, "delay"), &plan->delay, err) ||
	    !read_seconds("duration", request_agent_flag(request, "duration"), &plan->duration,
			  err) ||
	    !read_seconds("timeout", request->timeout, &plan->patience, err))
		return false;
	/* With --signal, the duration is that of each profile. */
	if (request_agent_flag(request, "signal"))
		plan->duration = 0;
	if (plan->duration > 0 && request->program.count)
		plan->stop_after = plan->delay + plan->duration + (plan->cpu ? GRACE_SECONDS : 0);
	return (plan->patience >= 1 && plan->patience <= MAX_TIMEOUT) ||
	       fail(err, "--timeout takes from 1 to %.0f seconds", MAX_TIMEOUT);
}

static bool check_variables(const struct request *request, struct error *err)
{
	EACH (variable, request->variables) {
		const char *end = *variable;

		while (isalpha((unsigned char)*end) || *end == '_' ||
		       (end > *variable && isdigit((unsigned char)*end)))
			end++;
		if (end == *variable || *end != '=')
			return fail(err, "--env needs NAME=VALUE, not '%s'", *variable);
	}
	return true;
}

static const char *choose_name(const struct plan *plan)
{
	const struct request *request = plan->request;
	const char *pids = request_agent_flag(request, "pid");
	char name[MAX_NAME];

	if (pids)
		return pool_format(plan->pool, "pid%ld", strtol(pids, NULL, 10));
	if (request_agent_flag(request, "all") || !request->program.count)
		return "board";
	snprintf(name, sizeof(name), "%s", path_name(*request->program.at));
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && (at == name || !strchr("+-.", *at)))
			*at = '_';
	return pool_intern(plan->pool, *name ? name : "program");
}

/* `path` is on the host, and gives its name to files on the board. */
static bool take_name(struct plan *plan, const char *path, const char **name, struct error *err)
{
	const char *folder = path_directory(plan->pool, path);

	*name = path_name(path);
	if (!**name || **name == '.')
		return fail(err, "%s: a profile's name cannot be empty or start with a dot", path);
	if (*name == path && plan->request->save)
		return true;
	if (plan->folder && strcmp(plan->folder, folder) != 0)
		return fail(err, "%s: all files go to one directory, which is %s", path,
			    plan->folder);
	plan->folder = folder;
	return true;
}

static bool choose_files(struct plan *plan, struct error *err)
{
	const struct request *request = plan->request;
	const char *prefix = request_agent_flag(request, "heap");
	const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	plan->cache = request->cache      ? request->cache
		      : caches && *caches ? pool_format(plan->pool, "%s/crossprof-record", caches)
					  : pool_format(plan->pool, "%s/.cache/crossprof-record",
							home && *home ? home : ".");
	plan->folder = request->save;
	plan->name = plan->heap_prefix = choose_name(plan);
	plan->profile_name = pool_format(plan->pool, "%s.%s", plan->name,
					 plan->backtrace ? "backtrace" : "prof");
	return (!request->profile || take_name(plan, request->profile, &plan->profile_name, err)) &&
	       (!prefix || !*prefix || take_name(plan, prefix, &plan->heap_prefix, err));
}

bool plan_init(struct plan *plan, struct request *request, struct error *err)
{
	*plan = (struct plan){ .request = request, .pool = &request->pool };
	read_agent_flags(plan);
	read_report_flags(plan);
	plan->cpu |= request->profile || (!plan->heap && !plan->leaks && !plan->guard);
	return (request->fetch || check_target(plan, err)) && read_times(plan, err) &&
	       check_variables(request, err) && choose_files(plan, err);
}

bool is_same_file(const char *a, const char *b)
{
	char left[PATH_MAX], right[PATH_MAX];

	return realpath(a, left) && realpath(b, right) && strcmp(left, right) == 0;
}

static bool make_directories(struct pool *pool, const char *path)
{
	for (const char *at = path; (at = strchr(at + 1, '/'));)
		mkdir(pool_intern_bytes(pool, path, (size_t)(at - path)), 0777);
	return mkdir(path, 0777) == 0;
}

bool plan_make_folder(struct plan *plan, struct error *err)
{
	const time_t now = time(NULL);
	char date[32];

	if (plan->folder) {
		plan->owns_folder =
			plan->request->save && make_directories(plan->pool, plan->folder);
		return (access(pool_format(plan->pool, "%s/.", plan->folder), W_OK | X_OK) == 0) ||
		       fail(err, "cannot keep the profile in %s: %s", plan->folder,
			    strerror(errno));
	}
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
	plan->folder = pool_format(plan->pool, "%s-%s", plan->name, date);
	for (unsigned number = 2; mkdir(plan->folder, 0777) != 0; number++) {
		if (errno != EEXIST)
			return fail(err, "cannot make %s: %s. Name another place with --save",
				    plan->folder, strerror(errno));
		plan->folder = pool_format(plan->pool, "%s-%s-%u", plan->name, date, number);
	}
	plan->owns_folder = true;
	return true;
}

void plan_list_arguments(const struct plan *plan, const char *files, string_list *words)
{
	const struct request *request = plan->request;

	EACH (given, request->for_agent)
		if (!is_named(given, "heap") && !is_named(given, "waits") &&
		    (plan->cpu || !is_named(given, "duration")))
			*PUSH(*words) = request_word(plan->pool, given);
	if (plan->waits)
		*PUSH(*words) = "--waits";
	if (plan->is_outside && request->program.count)
		*PUSH(*words) = "--outside";
	if (plan->cpu)
		*PUSH(*words) =
			pool_format(plan->pool, "--output=%s/%s", files, plan->profile_name);
	if (plan->heap)
		*PUSH(*words) = pool_format(plan->pool, "--heap=%s/%s", files, plan->heap_prefix);
	*PUSH(*words) = "--";
	EACH (word, request->program)
		*PUSH(*words) = *word;
}
