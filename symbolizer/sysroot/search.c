#include "sysroot/search.h"

#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static bool add_if_there(struct search *search, const char *path, enum root_kind kind)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	path = pool_intern_bytes(&search->pool, path, length);
	if (!is_directory(path))
		return false;
	if (kind == ROOT_SYSROOT &&
	    is_directory(pool_format(&search->pool, "%s/" STORE_BY_NAME, path)))
		kind = ROOT_DEBUG;
	EACH (root, search->roots) {
		if (root->path == path) {
			root->for_debug |= kind == ROOT_DEBUG;
			return true;
		}
	}
	*PUSH(search->roots) =
		(struct root){ .path = path,
			       .for_debug = kind == ROOT_DEBUG,
			       .is_sysroot = kind == ROOT_SYSROOT || !strcmp(path, "/"),
			       .shallow = kind == ROOT_NEARBY };
	return true;
}

void search_add_root(struct search *search, const char *path, enum root_kind kind,
		     struct notices *notices)
{
	const char *home = getenv("HOME");
	size_t earlier = kind == ROOT_PREFIX ? search->roots.count : 0;

	/* Shells leave the tilde in --sysroot=~/board as it is. */
	if (home && starts_with(path, "~/"))
		path = pool_format(&search->pool, "%s%s", home, path + 1);

	bool found = false;

	for (size_t i = 0; i < earlier && strcmp(root_normalize(path, &search->pool), "/") != 0;
	     i++)
		found |= add_if_there(search,
				      root_resolve(&search->roots.at[i], path, &search->pool),
				      ROOT_NEARBY);
	if (!add_if_there(search, path, kind) && !found && kind != ROOT_NEARBY)
		notice(notices, "%s: no such directory, so it is not searched", path);
}

/* The directory that holds the toolchain's programs, or null. */
static const char *find_programs(struct search *search, const char *prefix)
{
	static const char *const programs[] = { "gcc", "objdump", "nm", "addr2line" };
	const char *path = getenv("PATH"), *found = NULL;
	string_list directories = { 0 };

	if (strchr(prefix, '/'))
		return path_directory(&search->pool, prefix);
	split_into(&search->pool, path ? path : "", ':', &directories);
	EACH (directory, directories) {
		for (size_t i = 0; i < COUNT_OF(programs) && !found; i++) {
			char real[PATH_MAX];

			if (realpath(pool_format(&search->pool, "%s/%s%s", *directory, prefix,
						 programs[i]),
				     real))
				found = path_directory(&search->pool, real);
		}
	}
	RELEASE(directories);
	return found;
}

/* Lists the real paths below `directory` that match `pattern`. */
static void list_matches(struct pool *pool, const char *directory, const char *pattern,
			 string_list *out)
{
	byte_buffer quoted = { 0 };
	glob_t matches;

	for (const char *at = directory; *at; at++) {
		if (strchr("*?[\\", *at))
			*PUSH(quoted) = '\\';
		*PUSH(quoted) = (uint8_t)*at;
	}
	if (glob(pool_format(pool, "%.*s/%s", (int)quoted.count, (char *)quoted.at, pattern), 0,
		 NULL, &matches) == 0) {
		for (size_t i = 0; i < matches.gl_pathc; i++) {
			char real[PATH_MAX];

			if (realpath(matches.gl_pathv[i], real))
				*PUSH(*out) = pool_intern(pool, real);
		}
		globfree(&matches);
	}
	RELEASE(quoted);
}

static bool add_matches(struct search *search, const char *bin, const char *pattern)
{
	string_list directories = { 0 };
	bool found = false;

	list_matches(&search->pool, bin, pattern, &directories);
	EACH (directory, directories)
		found |= add_if_there(search, *directory, ROOT_SYSROOT);
	RELEASE(directories);
	return found;
}

void search_list_agents(struct search *search, const char *pattern, string_list *out)
{
	char own[PATH_MAX];

	if (!realpath("/proc/self/exe", own))
		return;

	const char *bin = path_directory(&search->pool, own);

	/* Where they are installed, and where they are built. */
	list_matches(&search->pool, bin,
		     pool_format(&search->pool, "../lib/crossprof/*/%s", pattern), out);
	list_matches(&search->pool, bin, pool_format(&search->pool, "../../*-linux-*/%s", pattern),
		     out);
}

void search_add_toolchain(struct search *search, const char *prefix, struct notices *notices)
{
	struct pool *pool = &search->pool;
	const char *tool = strchr(prefix, ':'), *bin, *triplet = "*-linux-*";

	/* pprof also takes the path of one tool, as in objdump:/path/to/triplet-objdump. */
	if (tool && !memchr(prefix, '/', (size_t)(tool - prefix)) && strrchr(tool, '-'))
		prefix = pool_intern_bytes(pool, tool + 1, (size_t)(strrchr(tool, '-') - tool));
	if (is_directory(prefix)) {
		bin = pool_format(pool, "%s/bin", prefix);
		bin = is_directory(bin) ? bin : prefix;
	} else {
		triplet = path_name(prefix);
		triplet =
			pool_intern_bytes(pool, triplet, strlen(triplet) - ends_with(triplet, "-"));
		bin = find_programs(search, pool_format(pool, "%s%s", prefix,
							ends_with(prefix, "-") ? "" : "-"));
	}

	/* Arm's toolchain, then Buildroot's and crosstool-NG's, Debian's, and a Yocto SDK. */
	const char *layouts[] = { pool_format(pool, "../%s/libc", triplet),
				  pool_format(pool, "../%s/sysroot", triplet),
				  pool_format(pool, "../%s", triplet), "../../../../*-linux-*eabi*",
				  "../../../../*-poky-linux" };
	bool found = false;
	size_t count = bin && strstr(bin, "sysroots/") ? COUNT_OF(layouts) : 3;

	for (size_t i = 0; bin && *triplet && i < count; i++)
		found |= add_matches(search, bin, layouts[i]);
	if (!found)
		notice(notices,
		       "%s: found no toolchain with libraries there. Name them with --sysroot",
		       prefix);
}

void search_deinit(struct search *search)
{
	EACH (root, search->roots) {
		map_deinit(&root->files);
		map_deinit(&root->by_build_id);
	}
	RELEASE(search->roots);
	RELEASE(search->files);
	map_deinit(&search->board_paths);
	pool_deinit(&search->pool);
}
