/* Keeps the files of an earlier run with the same name out of this run's reports. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "session.h"

/* They are moved and not removed, since app.prof.1 may be a name that the user has chosen. */
#define ASIDE ".crossprof-earlier"

static bool matches(const char *name, const char *stem, const char *pattern)
{
	return starts_with(name, stem) && fnmatch(pattern, name + strlen(stem), FNM_EXTMATCH) == 0;
}

/* Those of children and rotation, and heap dumps. The first profile itself is simply replaced. */
static bool would_join_run(const struct plan *plan, const char *name)
{
	return (plan->cpu && strcmp(name, plan->profile_name) != 0 &&
		matches(name, plan->profile_name, "?(_+([0-9]))*(.+([0-9]))")) ||
	       (plan->heap && matches(name, plan->heap_prefix, "?(_+([0-9])).+([0-9]).heap"));
}

/* Such as the base. */
static bool is_input(const struct request *request, const char *path)
{
	EACH (given, request->for_report)
		if (given->value && is_same_file(given->value, path))
			return true;
	return false;
}

void earlier_put_aside(struct session *session)
{
	const struct plan *plan = &session->plan;
	const char *aside = pool_format(session->pool, "%s/" ASIDE, plan->folder);
	string_list names = { 0 };
	size_t count = 0;

	folder_list(plan->folder, session->pool, &names);
	EACH (name, names) {
		const char *path = pool_format(session->pool, "%s/%s", plan->folder, *name);

		if (!would_join_run(plan, *name) || is_input(plan->request, path))
			continue;
		mkdir(aside, 0777);
		if (rename(path, pool_format(session->pool, "%s/%s", aside, *name)) == 0)
			count++;
		else
			console_say(&session->console,
				    "%s is from an earlier run, and cannot be moved to %s: %s",
				    path, aside, strerror(errno));
	}
	if (count)
		console_say(&session->console, "moved %zu file%s of an earlier run to %s", count,
			    count == 1 ? "" : "s", aside);
	RELEASE(names);
}
