/* Tells whether several modules of a process define a function, so that the loader had a choice.
 * This needs the files of modules that no sample touches. They are only probed: they are not
 * downloaded, and appear in no report and no message. */
#pragma once

#include "profile/space.h"
#include "resolve/binder.h"

/* A zeroed one is empty. */
struct rivals {
	struct map probed; /* From a mapping's path and build id to its struct module. */
	VECTOR(struct module *) modules;
	struct notices notices;
	/* The modules that the last recording's `all_modules` lists, in a profile of their own. */
	const char *listed_text;
	struct profile listed;
	struct space listed_space;
};

void rivals_deinit(struct rivals *rivals);

/* Whether a module of the process other than `owner` exports `name`. One whose file is missing is
 * taken not to. */
enum rivalry rivals_export(struct rivals *rivals, const struct binder *binder,
			   const struct space *space, const struct module *owner, const char *name);
