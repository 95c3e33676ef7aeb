#include "sysroot/candidates.h"

#include <string.h>

#include "base/text.h"

#define DEBUG_TREE "/usr/lib/debug"

static void add_inside(struct search *search, const struct root *root, const char *directory,
		       const char *name, string_list *out)
{
	*PUSH(*out) = root_resolve(root, pool_format(&search->pool, "%s/%s", directory, name),
				   &search->pool);
}

/* Adds or removes a leading /usr, since only one of the board and the sysroot may have merged
 * it. */
static const char *across_usr(struct pool *pool, const char *path)
{
	return starts_with(path, "/usr/") ? path + strlen("/usr")
					  : pool_format(pool, "/usr%s", path);
}

static void add_named_files(struct search *search, const char *name, bool any, string_list *out)
{
	EACH (file, search->files)
		if (root_names_alike(path_name(*file), name))
			*PUSH(*out) = *file;
	EACH (file, search->files)
		if (any)
			*PUSH(*out) = *file;
}

void candidates_by_id(struct search *search, struct bytes build_id, const char *suffix,
		      string_list *out)
{
	if (build_id.size < 2)
		return;

	const char *hex = hex_of(&search->pool, build_id);
	const char *name = pool_format(&search->pool, "%.2s/%s%s", hex, hex + 2, suffix);

	EACH (root, search->roots) {
		add_inside(search, root, DEBUG_TREE "/.build-id", name, out);
		add_inside(search, root, ".build-id", name, out);
		if (root->for_debug || root->shallow)
			add_inside(search, root, "", name, out);
	}
	if (*suffix)
		*PUSH(*out) = pool_format(&search->pool, DEBUG_TREE "/.build-id/%s", name);
}

/* The agent's own libraries appear in stacks, but are seldom in a sysroot. */
static void add_own_agents(struct search *search, const char *name, string_list *out)
{
	/* crossprof-agent loads them from memory, or on old kernels from a temporary file. */
	if (starts_with(name, "memfd:lib") || starts_with(name, "crossprof-") ||
	    root_names_alike(name, "libprofiler.so") ||
	    root_names_alike(name, "libheapprofiler.so"))
		search_list_agents(search, "debug/*", out);
}

static void add_by_path(struct search *search, const char *path, struct bytes build_id,
			string_list *out)
{
	const char *name = path_name(path);

	EACH (root, search->roots) {
		add_inside(search, root, "", path, out);
		add_inside(search, root, "", across_usr(&search->pool, path), out);
	}
	EACH (root, search->roots) {
		for (const char *tail = path; (tail = strchr(tail + 1, '/'));)
			add_inside(search, root, "", tail, out);
		add_inside(search, root, "lib", name, out);
		add_inside(search, root, "usr/lib", name, out);
		if (build_id.size)
			add_inside(search, root, hex_of(&search->pool, build_id), name, out);
	}
}

static void add_listed(struct search *search, const char *name, bool debug_only, bool exact,
		       string_list *out)
{
	EACH (root, search->roots) {
		if (debug_only && !root->for_debug)
			continue;
		for (const struct listed_file *file = root_files_like(root, name, &search->pool);
		     file; file = file->next)
			if ((strcmp(file->name, name) == 0) == exact)
				add_inside(search, root, file->directory, file->name, out);
	}
}

void candidates_exact(struct search *search, const char *path, string_list *out)
{
	EACH (file, search->files)
		if (strcmp(path_name(*file), path_name(path)) == 0)
			*PUSH(*out) = *file;
	add_by_path(search, root_normalize(path, &search->pool), (struct bytes){ 0 }, out);
	add_listed(search, path_name(path), false, true, out);
}

/* Without proof, a file that a bundle holds for another path could pass for this one. */
static void add_unproven_files(struct search *search, const char *path, string_list *out)
{
	EACH (file, search->files) {
		const char *meant = map_get(&search->board_paths, (uintptr_t)*file, 0).pointer;

		if (meant ? strcmp(meant, path) == 0
			  : root_names_alike(path_name(*file), path_name(path)))
			*PUSH(*out) = *file;
	}
}

void candidates_near(struct search *search, const struct evidence *evidence, string_list *out)
{
	struct pool *pool = &search->pool;
	const char *path = root_normalize(evidence->path, pool), *name = path_name(path);
	bool provable = evidence->build_id.size || evidence->has_fingerprint;

	if (search->program && (evidence->is_program || provable))
		*PUSH(*out) = search->program;
	if (provable)
		add_named_files(search, name, true, out);
	else
		add_unproven_files(search, evidence->path, out);
	add_by_path(search, path, evidence->build_id, out);
	candidates_by_id(search, evidence->build_id, "", out);
	if (evidence->build_id.size)
		add_own_agents(search, name, out);
	*PUSH(*out) = path;
}

void candidates_deep(struct search *search, const char *name, bool debug_only, string_list *out)
{
	add_listed(search, name, debug_only, true, out);
	add_listed(search, name, debug_only, false, out);
}

void candidates_debug(struct search *search, const char *board_path, const char *host_path,
		      const char *name, string_list *out)
{
	struct pool *pool = &search->pool;
	const char *path = root_normalize(board_path, pool);
	const char *directories[] = { path_directory(pool, path),
				      path_directory(pool, across_usr(pool, path)) };

	/* The name comes from a binary, so any directories in it are not trusted. */
	name = path_name(name);
	if (host_path) {
		*PUSH(*out) = pool_format(pool, "%s/%s", path_directory(pool, host_path), name);
		*PUSH(*out) =
			pool_format(pool, "%s/.debug/%s", path_directory(pool, host_path), name);
	}
	add_named_files(search, name, true, out);
	EACH (root, search->roots) {
		for (size_t i = 0; i < COUNT_OF(directories); i++) {
			add_inside(search, root, directories[i], name, out);
			add_inside(search, root, pool_format(pool, "%s/.debug", directories[i]),
				   name, out);
			add_inside(search, root, pool_format(pool, DEBUG_TREE "%s", directories[i]),
				   name, out);
		}
		add_inside(search, root, "", name, out);
	}
}

void candidates_companion(struct search *search, const char *owner, const char *path,
			  string_list *out)
{
	struct pool *pool = &search->pool;
	const char *directory = path_directory(pool, owner), *name = path_name(path);

	if (*path != '/')
		*PUSH(*out) = pool_format(pool, "%s/%s", directory, path);
	EACH (root, search->roots) {
		add_inside(search, root, "", path, out);
		if (starts_with(path, DEBUG_TREE "/"))
			add_inside(search, root, "", path + strlen(DEBUG_TREE), out);
	}
	*PUSH(*out) = path;
	*PUSH(*out) = pool_format(pool, "%s/%s", directory, name);
	add_named_files(search, name, false, out);
	EACH (root, search->roots)
		add_inside(search, root, "", name, out);
}
