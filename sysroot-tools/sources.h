/* Where on the board a module's file may be, and which of those files is the one that ran. */
#pragma once

#include "cli/inputs.h"
#include "remote.h"

bool sources_can_ask(const struct bound_module *bound);

/* The paths to ask the board for, best first. The caller releases the list. */
string_list sources_list(struct inputs *inputs, const struct bound_module *bound);

/* `source` is the path that gave `contents`, which last only for the call. */
typedef bool module_keeper(void *arg, const struct bound_module *bound, const char *source,
			   struct bytes contents, struct verdict verdict, struct error *err);

/* Takes the answers to all those paths, and hands the first file that fits the profile to `keep`.
 * Fails if there is none, or if `keep` fails. */
bool sources_receive(struct inputs *inputs, struct remote *remote, const struct bound_module *bound,
		     module_keeper *keep, void *arg, struct error *err);
