#include "sysroot/root.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_LINKS 40
#define MAX_ENTRIES 1000000
#define MAX_DEPTH 32

/* Resolves `path` below `top`, or with a null `top` only removes "." and "..". False if it
 * leads nowhere. */
static bool walk_path(const char *top, const char *path, char out[PATH_MAX], struct pool *pool)
{
	size_t base = top ? strlen(top) : 0, length = base;
	char target[PATH_MAX];

	if (base >= PATH_MAX)
		return false;
	memcpy(out, top ? top : "", base + 1);
	for (int links = 0; *(path += strspn(path, "/"));) {
		size_t part = strcspn(path, "/"), parent = length;
		bool up = part == 2 && starts_with(path, "..");

		while (up && length > base && out[--length] != '/')
			continue;
		if (!up && (part != 1 || *path != '.')) {
			if (length + part + 2 > PATH_MAX)
				return false;
			out[length++] = '/';
			memcpy(out + length, path, part);
			length += part;
		}
		out[length] = '\0';
		path += part;

		ssize_t size = top && length > parent ? readlink(out, target, sizeof(target)) : 0;

		if (size < 0 && errno == ENOENT && !strstr(path, ".."))
			return false;
		if (size <= 0)
			continue;
		if (++links > MAX_LINKS)
			return false;
		path = pool_format(pool, "%.*s/%s", (int)size, target, path);
		out[length = *target == '/' ? base : parent] = '\0';
	}
	return true;
}

const char *root_normalize(const char *path, struct pool *pool)
{
	char out[PATH_MAX];

	return walk_path(NULL, path, out, pool) && *out ? pool_intern(pool, out) : "/";
}

const char *root_resolve(const struct root *root, const char *path, struct pool *pool)
{
	const char *top = strcmp(root->path, "/") == 0 ? "" : root->path;
	char inside[PATH_MAX];

	if (walk_path(top, path, inside, pool) && access(inside, F_OK) == 0)
		return pool_intern(pool, inside);
	return pool_format(pool, "%s%s", top, root_normalize(path, pool));
}

static struct bytes stem_of(const char *name)
{
	const char *library = strstr(name, ".so");
	size_t length = library ? (size_t)(library - name) : strlen(name);

	if (!library && ends_with(name, ".debug"))
		length -= strlen(".debug");
	/* musl's loader is its libc. */
	if (starts_with(name, "ld-musl-"))
		return (struct bytes){ (const uint8_t *)"libc", 4 };
	if (library && starts_with(name, "ld-"))
		length = 2;

	size_t version = length;

	while (library && version && strchr("0123456789.", name[version - 1]))
		version--;
	if (version > 1 && version < length && name[version - 1] == '-')
		length = version - 1;
	return (struct bytes){ (const uint8_t *)name, length };
}

bool root_names_alike(const char *a, const char *b)
{
	struct bytes left = stem_of(a), right = stem_of(b);

	return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

static uint64_t stem_hash(const char *name)
{
	struct bytes stem = stem_of(name);

	return hash_bytes(stem.data, stem.size);
}

struct directory_walk {
	const char *top;
	struct pool *pool;
	void (*visit)(void *arg, const char *directory, const char *name);
	void *arg;
	size_t entries;
};

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static bool is_skipped(const char *directory, const char *name)
{
	return !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, ".git") ||
	       (!*directory &&
		(!strcmp(name, "proc") || !strcmp(name, "sys") || !strcmp(name, "dev")));
}

static void walk_directory(struct directory_walk *walk, const char *directory, int depth)
{
	char *path = string_format("%s%s", walk->top, directory);
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, NULL, by_name);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		unsigned type = entries[i]->d_type;
		struct stat status;

		if (type == DT_UNKNOWN &&
		    !lstat(pool_format(walk->pool, "%s/%s", path, name), &status))
			type = IFTODT(status.st_mode);
		if (++walk->entries > MAX_ENTRIES)
			type = DT_UNKNOWN;
		if (type == DT_REG || type == DT_LNK)
			walk->visit(walk->arg, directory, name);
		else if (type == DT_DIR && depth < MAX_DEPTH && !is_skipped(directory, name))
			walk_directory(walk, pool_format(walk->pool, "%s/%s", directory, name),
				       depth + 1);
		free(entries[i]);
	}
	free(entries);
	free(path);
}

void root_walk(const char *top, struct pool *pool,
	       void (*visit)(void *arg, const char *directory, const char *name), void *arg)
{
	walk_directory(&(struct directory_walk){ top, pool, visit, arg, 0 }, "", 0);
}

struct listing {
	struct root *root;
	struct pool *pool;
};

static void list_file(void *arg, const char *directory, const char *name)
{
	struct listing *listing = arg;
	size_t size = strlen(name) + 1;
	struct listed_file *file = pool_allocate(listing->pool, sizeof(*file) + size);
	union map_value *slot = map_slot(&listing->root->files, stem_hash(name), 0);

	*file = (struct listed_file){ directory, memcpy(file + 1, name, size), slot->pointer };
	slot->pointer = file;
}

const struct listed_file *root_files_like(struct root *root, const char *name, struct pool *pool)
{
	if (!root->listed && !root->shallow)
		root_walk(root->path, pool, list_file, &(struct listing){ root, pool });
	root->listed = true;
	return map_get(&root->files, stem_hash(name), 0).pointer;
}
