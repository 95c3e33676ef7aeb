#include "cli/siblings.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/folder.h"
#include "profile/heap_name.h"

#define MAX_LISTED 3

/* What follows the user's prefix in a child's file name. */
#define CPU_PATTERN "_+([0-9])*(.+([0-9]))?(.gz)"
#define HEAP_PATTERN "_+([0-9]).+([0-9]).heap?(.gz)"

struct family {
	const char *prefix; /* As it was in CPUPROFILE or HEAPPROFILE, with the folder. */
	const char *pattern;
};

static struct family family_of(const char *path, struct pool *pool)
{
	const struct heap_name dump = heap_name_parse(path);
	const char *name = path_name(path), *end = path + strlen(path);

	if (path[dump.run_length] && dump.run_length && path[dump.run_length - 1] == '.')
		return (struct family){ pool_intern_bytes(pool, path, dump.run_length - 1),
					HEAP_PATTERN };
	end -= ends_with(name, ".gz") ? strlen(".gz") : 0;

	/* CPUPROFILESIGNAL numbers the files. */
	const char *dot = memrchr(name, '.', (size_t)(end - name));

	if (dot && dot + 1 < end && dot + 1 + strspn(dot + 1, "0123456789") == end)
		end = dot;
	return (struct family){ pool_intern_bytes(pool, path, (size_t)(end - path)), CPU_PATTERN };
}

/* Returns false if the file is in the set already, or is no regular file. */
static bool add_file(struct map *files, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       map_add(files, status.st_dev, status.st_ino);
}

static void mention_family(const char *path, struct family family, struct map *known,
			   struct pool *pool, struct notices *notices)
{
	const char *folder = path_directory(pool, path), *stem = path_name(family.prefix);
	const char *listed = "";
	string_list names = { 0 };
	size_t count = 0;

	folder_list(folder, pool, &names);
	EACH (name, names) {
		if (!starts_with(*name, stem) ||
		    fnmatch(family.pattern, *name + strlen(stem), FNM_EXTMATCH) != 0 ||
		    !add_file(known, pool_format(pool, "%s/%s", folder, *name)))
			continue;
		if (count++ < MAX_LISTED)
			listed = pool_format(pool, "%s%s%s", listed, *listed ? ", " : "", *name);
	}
	if (count > MAX_LISTED)
		listed = pool_format(pool, "%s and %zu more", listed, count - MAX_LISTED);
	if (count)
		notice(notices,
		       "%s: other processes' files lie beside it, and are not in this report: %s. "
		       "To "
		       "add them, name them too, or give their folder",
		       path, listed);
	RELEASE(names);
}

void siblings_mention(string_list profiles, string_list given, struct notices *notices)
{
	struct map known = { 0 }, families = { 0 };
	struct pool pool = { 0 };

	EACH (path, given)
		add_file(&known, *path);
	EACH (path, profiles) {
		const struct family family = family_of(*path, &pool);

		if (map_add(&families, (uintptr_t)family.prefix, (uintptr_t)family.pattern))
			mention_family(*path, family, &known, &pool, notices);
	}
	map_deinit(&known);
	map_deinit(&families);
	pool_deinit(&pool);
}
