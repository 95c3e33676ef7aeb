/* Lists where a file may be, likeliest first. docs/sysroots.md gives the order.
 * Each function adds host paths to `out`, which live in the search's pool. */
#pragma once

#include "sysroot/identity.h"
#include "sysroot/search.h"

void candidates_near(struct search *search, const struct evidence *evidence, string_list *out);

/* Only files and links with exactly the name of `path`. Never the host's own file at that path. */
void candidates_exact(struct search *search, const char *path, string_list *out);

/* Files named like `name`, at any depth: in every root, or in the debug directories alone. */
void candidates_deep(struct search *search, const char *name, bool debug_only, string_list *out);

/* `suffix` is ".debug" for a debug file, and empty for a binary. */
void candidates_by_id(struct search *search, struct bytes build_id, const char *suffix,
		      string_list *out);

/* For the debug file `name` of the binary at `board_path`, which was found at `host_path`. */
void candidates_debug(struct search *search, const char *board_path, const char *host_path,
		      const char *name, string_list *out);

/* For a file that DWARF in `owner` refers to by `path`. */
void candidates_companion(struct search *search, const char *owner, const char *path,
			  string_list *out);
