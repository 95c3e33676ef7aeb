#include "cli/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/compression.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/sniff.h"
#include "elf/file.h"
#include "profile/heap_name.h"
#include "profile/read.h"
#include "sysroot/bundle.h"

static const struct {
	const char *one, *remedy;
} sorts[FOLDER_SORTS] = {
	[FOLDER_CPU] = { "CPU profile", "" },
	[FOLDER_HEAP] = { "heap dump", ", or add --inuse_space" },
	[FOLDER_LEAKS] = { "leak check", ", or add --leaks" },
	[FOLDER_BACKTRACES] = { "crash file", ", or add --backtrace" },
	[FOLDER_CONVERTED] = { "converted profile", "" },
	[FOLDER_BUNDLES] = { "bundle", "" },
};

/* A file that is named like a profile but is none must not be passed over in silence. */
static enum folder_sort sort_by_name(const char *name)
{
	if (fnmatch("*.prof?(_+([0-9]))?(.+([0-9]))", name, FNM_EXTMATCH) == 0)
		return FOLDER_CPU;
	if (ends_with(name, ".crash"))
		return FOLDER_BACKTRACES;
	return ends_with(name, ".heap") ? FOLDER_HEAP : FOLDER_SORTS;
}

static enum folder_sort sort_of_contents(const char *name, struct bytes contents)
{
	if (sniff_has_backtraces(contents))
		return FOLDER_BACKTRACES;
	if (elf_has_magic(contents))
		return FOLDER_SORTS;
	if (bundle_has_magic(contents))
		return FOLDER_BUNDLES;

	const struct input_format *format = profile_format_of(contents);

	/* A crash file that is cut short inside its first record shows only that it is a journal.
	 */
	if (!format || (!format->kind && sort_by_name(name) == FOLDER_BACKTRACES))
		return sort_by_name(name);
	if (format->has_names)
		return FOLDER_CONVERTED;
	return format->kind && format->kind->is_allocations ? FOLDER_HEAP : FOLDER_CPU;
}

enum folder_sort folder_sort_of(const char *path)
{
	struct file_contents contents = { 0 };
	struct error ignored;
	const int fd = file_open_regular(path);

	if (fd < 0 && (errno == EISDIR || errno == ENODEV))
		return FOLDER_SORTS;
	if (fd >= 0) {
		close(fd);
		file_load(path, &contents, &ignored);
	}

	const enum folder_sort sort = sort_of_contents(path_name(path), contents.bytes);

	file_unload(&contents);
	return sort == FOLDER_HEAP && heap_name_is_leak_check(path) ? FOLDER_LEAKS : sort;
}

static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

bool folder_list(const char *folder, struct pool *pool, string_list *names)
{
	struct dirent **entries;
	const int count = scandir(folder, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		*PUSH(*names) = pool_intern(pool, entries[i]->d_name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count >= 0;
}

struct comparison {
	struct bytes original;
	bool differs;
};

static bool compare_start(void *arg, struct bytes piece)
{
	struct comparison *comparison = arg;
	const size_t size = MIN(piece.size, comparison->original.size);

	comparison->differs = !size || memcmp(piece.data, comparison->original.data, size) != 0;
	return false;
}

/* Every core can have the same name, so a compressed one may be of an earlier crash. */
static bool is_other_crash(const char *path, const char *original)
{
	struct file_contents packed = { 0 }, plain = { 0 };
	struct error ignored;
	struct comparison comparison = { 0 };

	if (file_load(path, &packed, &ignored) && sniff_has_backtraces(packed.bytes) &&
	    file_load(original, &plain, &ignored)) {
		comparison.original = plain.bytes;
		decompress_start(packed.bytes, compare_start, &comparison);
	}
	file_unload(&packed);
	file_unload(&plain);
	return comparison.differs;
}

/* Whether it is a file in transit, or a backup or a compressed copy of one that is there too. */
static bool is_spare(const char *path, struct pool *pool)
{
	static const char *const copies[] = { "~", ".bak", ".orig", ".old", ".gz", ".xz", ".zst" };

	for (size_t i = 0; i < COUNT_OF(copies); i++) {
		if (!ends_with(path, copies[i]))
			continue;

		const char *original =
			pool_intern_bytes(pool, path, strlen(path) - strlen(copies[i]));

		if (access(original, F_OK) == 0)
			return !is_other_crash(path, original);
	}
	return ends_with(path, ".tmp") || ends_with(path, ".part");
}

static void mention(const char *folder, string_list paths, const char *what, const char *remedy,
		    struct notices *notices)
{
	if (paths.count == 1)
		notice(notices, "%s: the %s %s is left out. To report it, name it%s", folder, what,
		       path_name(*paths.at), remedy);
	else if (paths.count)
		notice(notices, "%s: %zu %ss are left out, such as %s. To report them, name them%s",
		       folder, paths.count, what, path_name(*paths.at), remedy);
}

bool folder_add_profiles(const char *folder, enum folder_sort *sort, struct pool *pool,
			 string_list *paths, struct notices *notices, struct error *err)
{
	string_list names = { 0 }, found[FOLDER_SORTS] = { 0 }, spares = { 0 };

	if (!folder_list(folder, pool, &names))
		return fail(err, "%s: %s", folder, strerror(errno));
	EACH (name, names) {
		const char *path = pool_format(pool, "%s%s%s", folder,
					       ends_with(folder, "/") ? "" : "/", *name);
		const enum folder_sort own = folder_sort_of(path);

		if (own != FOLDER_SORTS && is_spare(path, pool))
			*PUSH(spares) = path;
		else if (own != FOLDER_SORTS)
			*PUSH(found[own]) = path;
	}
	for (enum folder_sort each = 0; each < FOLDER_SORTS && !found[*sort].count; each++)
		if (found[each].count)
			*sort = each;

	const bool has_some = found[*sort].count;

	EACH (path, found[*sort])
		*PUSH(*paths) = *path;
	for (enum folder_sort each = 0; each < FOLDER_SORTS; each++) {
		if (each != *sort)
			mention(folder, found[each], sorts[each].one, sorts[each].remedy, notices);
		RELEASE(found[each]);
	}
	mention(folder, spares, "backup or temporary file", "", notices);
	RELEASE(spares);
	RELEASE(names);
	return has_some ||
	       fail(err,
		    "%s: this folder holds no profile, and the folders in it are not searched. If "
		    "it holds the board's files, give it with --sysroot",
		    folder);
}
