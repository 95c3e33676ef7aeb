#include "cli/viewer.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "base/subprocess.h"
#include "base/text.h"

#define USUAL_BROWSERS "xdg-open:x-www-browser:firefox:chromium"

struct attempt {
	const char *program;
	int status, error; /* As from subprocess_run(). */
};

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

static struct attempt attempt_with(const char *const *arguments)
{
	const int status = subprocess_run(arguments);

	return (struct attempt){ *arguments, status, status < 0 ? errno : 0 };
}

/* If none works, the first that is installed has the most to say about why. */
static struct attempt attempt_browsers(const char *path, struct pool *pool)
{
	struct attempt best = { "", -1, ENOENT };
	string_list browsers = { 0 };

	split_into(pool, is_set("BROWSER") ? getenv("BROWSER") : USUAL_BROWSERS, ':', &browsers);
	EACH (browser, browsers) {
		const struct attempt attempt =
			attempt_with((const char *[]){ *browser, path, NULL });

		if (!attempt.status || best.error == ENOENT)
			best = attempt;
		if (!attempt.status)
			break;
	}
	RELEASE(browsers);
	return best;
}

static const char *cause_of(struct attempt attempt, const char *viewer, struct pool *pool)
{
	if (attempt.error == ENOENT && !*viewer)
		return "cannot start a browser, as none was found: set BROWSER";
	if (attempt.error == ENOENT)
		return pool_format(pool, "cannot run %s: install the package %s", viewer, viewer);
	if (attempt.error)
		return pool_format(pool, "cannot run %s: %s", attempt.program,
				   strerror(attempt.error));
	if (WIFSIGNALED(attempt.status))
		return pool_format(pool, "%s was killed by signal %d", attempt.program,
				   WTERMSIG(attempt.status));
	return pool_format(pool, "%s failed with status %d", attempt.program,
			   WEXITSTATUS(attempt.status));
}

bool viewer_run(const char *viewer, const char *path, double scale, struct error *err)
{
	struct pool pool = { 0 };
	const char *operand = *path == '-' ? pool_format(&pool, "./%s", path) : path;
	const bool is_gv = strcmp(viewer, "gv") == 0;
	struct attempt attempt;

	/* It is tried even with no display, since a browser may need none. */
	if (is_gv && scale > 0)
		attempt = attempt_with((const char *[]){
			viewer, pool_format(&pool, "--scale=%.0f", scale), operand, NULL });
	else if (*viewer)
		attempt = attempt_with((const char *[]){ viewer, operand, NULL });
	else
		attempt = attempt_browsers(operand, &pool);

	const bool has_display = is_set("DISPLAY") || (!is_gv && is_set("WAYLAND_DISPLAY"));

	if (attempt.status && has_display)
		fail(err, "%s. The report is in %s", cause_of(attempt, viewer, &pool), path);
	else if (attempt.status)
		fail(err,
		     "%s. DISPLAY is not set, so there is no display to show the report on: log in "
		     "with `ssh -X`, or open the file on your desktop. The report is in %s",
		     cause_of(attempt, viewer, &pool), path);
	pool_deinit(&pool);
	return !attempt.status;
}
