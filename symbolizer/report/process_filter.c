#include "report/process_filter.h"

#include <inttypes.h>
#include <string.h>

#include "base/pattern.h"
#include "base/text.h"

bool process_filter_apply(const struct profile *profile, const char *text, bool *chosen,
			  struct error *err)
{
	memset(chosen, true, profile->processes.count);
	if (!text || !*text)
		return true;

	struct pattern *part = pattern_compile(text, "process", err);

	if (!part)
		return false;

	const bool is_numbers = !text[strspn(text, "0123456789,|")];
	char *anchored = string_format("^(?:%s)$", text);
	struct error ignored; /* Only a pattern that is of no use for a pid fails here. */

	for (char *comma; is_numbers && (comma = strchr(anchored, ','));)
		*comma = '|';

	struct pattern *whole = pattern_compile(anchored, "process", &ignored);

	EACH (process, profile->processes) {
		char pid[24];

		snprintf(pid, sizeof(pid), "%" PRIu64, process->pid);
		chosen[process - profile->processes.at] =
			pattern_matches(whole, pid) ||
			pattern_matches(is_numbers ? whole : part, process->name);
	}

	const bool sound = pattern_check(part, err) && pattern_check(whole, err);

	pattern_free(part);
	pattern_free(whole);
	free(anchored);
	return sound;
}
