/* Gives each location its functions, files and lines. */
#pragma once

#include "base/progress.h"
#include "resolve/binder.h"

struct naming_options {
	bool fold_inlines; /* Inlined code counts as the function that holds it. */
	bool keep_templates;
	bool skip_lines; /* Frames need no file or line, which saves time. */
};

/* Call once, after the last profile has been read. `progress` may be null. */
void names_resolve(struct binder *binder, struct progress *progress, struct naming_options options);
