#include "sysroot/contents.h"

#include <string.h>

#include "base/text.h"

#define MAX_OPENED 20000 /* In each root. */

struct indexing {
	struct root *root;
	struct pool *pool;
	size_t opened;
};

static uint64_t key_of(struct pool *pool, struct bytes build_id)
{
	return (uintptr_t)pool_intern_bytes(pool, build_id.data, build_id.size);
}

/* Of a whole root file system, only the libraries and the usual programs are worth opening. */
static bool is_worth_opening(const struct root *root, const char *directory, const char *name)
{
	if (strstr(directory, "/.build-id"))
		return false;
	return !root->is_sysroot || strstr(name, ".so") || ends_with(directory, "bin");
}

static void index_file(void *arg, const char *directory, const char *name)
{
	struct indexing *indexing = arg;
	struct pool *pool = indexing->pool;
	struct error unused;

	if (!is_worth_opening(indexing->root, directory, name) || ++indexing->opened > MAX_OPENED)
		return;

	const char *path =
		root_resolve(indexing->root, pool_format(pool, "%s/%s", directory, name), pool);
	struct elf_file *file = elf_file_open(path, &unused);

	if (file && file->build_id.size) {
		struct identified_file *entry = pool_allocate(pool, sizeof(*entry));
		union map_value *slot =
			map_slot(&indexing->root->by_build_id, key_of(pool, file->build_id), 0);

		*entry = (struct identified_file){ path, slot->pointer };
		slot->pointer = entry;
	}
	elf_file_close(file);
}

/* Whether the module was a copy, which no root file system would have under that name. */
static bool is_temporary(const char *path)
{
	static const char *const places[] = { "/memfd:", "/tmp/", "/var/tmp/", "/run/", "/dev/" };

	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (starts_with(path, places[i]))
			return true;
	return strstr(path, "huge");
}

void contents_find(struct search *search, const struct evidence *evidence, string_list *out)
{
	EACH (root, search->roots) {
		if (!evidence->build_id.size || root->shallow ||
		    (root->is_sysroot && !is_temporary(evidence->path)))
			continue;
		if (!root->is_indexed)
			root_walk(root->path, &search->pool, index_file,
				  &(struct indexing){ root, &search->pool, 0 });
		root->is_indexed = true;

		const uint64_t key = key_of(&search->pool, evidence->build_id);

		for (const struct identified_file *file =
			     map_get(&root->by_build_id, key, 0).pointer;
		     file; file = file->next)
			*PUSH(*out) = file->path;
	}
}
