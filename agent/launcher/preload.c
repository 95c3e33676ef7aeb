#include "launcher/preload.h"

#include <errno.h>

#include "core/sys.h"
#include "launcher/keeper.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/variables.h"

void preload_choose_output(const char *variable, const char *program, const char *default_suffix,
			   const char *shown_suffix)
{
	const char *name = variable_get(variable), *suffix = "";
	const bool unnamed = !name || !*name;
	char directory[SYS_PATH_MAX] = "";

	if (unnamed) {
		name = text_find_last(program, '/') + 1;
		suffix = default_suffix;
	}

	const bool relative =
		*name != '/' && sys(getcwd, directory, sizeof(directory)) > 0 && *directory == '/';
	const char *path = text_join(relative ? directory : "", relative && directory[1] ? "/" : "",
				     name, suffix, NULL);

	variable_set(variable, path);
	if (unnamed)
		say("writing %s%s", path, shown_suffix);
}

/* The CPU profiler goes last, since sanitizers and allocators want to come first. The heap profiler
 * must come before any allocator. */
static void add_to_list(const struct payload *payload)
{
	const char *others = variable_get("LD_PRELOAD") ?: "", *colon = *others ? ":" : "";

	variable_set("LD_PRELOAD", payload->profiler == PROFILER_CPU
					   ? text_join(others, colon, payload->path, NULL)
					   : text_join(payload->path, colon, others, NULL));
}

static _Noreturn void abandon(const struct payload *payloads, size_t count, const char *problem,
			      long result, const char *advice)
{
	say("%s: %s. %s.", problem, error_text(result), advice);
	for (size_t i = 0; i < count; i++)
		payload_remove(&payloads[i]);
	runtime_exit(EXIT_OWN_FAILURE);
}

/*
 * If standard error is closed, a payload may have descriptor 2. So only a fatal message may be
 * printed until the payloads are handed over.
 */
void preload_provide(const bool wanted[PROFILERS])
{
	struct payload payloads[PROFILERS];
	size_t count = 0;

	for (enum profiler profiler = 0; profiler < PROFILERS; profiler++) {
		if (!wanted[profiler])
			continue;

		const long result = payload_open(&payloads[count], profiler);

		if (result)
			abandon(payloads, count, "cannot extract the profiler", result,
				"Set TMPDIR to a writable directory that is not mounted noexec");
		count++;
	}

	const int keeper = keeper_start(payloads, count);

	if (keeper < 0)
		abandon(payloads, count, "cannot start the process that holds the profiler", keeper,
			keeper == -ENOENT ? "Mount /proc" : "Preload the library itself instead");
	for (size_t i = 0; i < count; i++) {
		payload_hand_over(&payloads[i], keeper);
		add_to_list(&payloads[i]);
	}
}
