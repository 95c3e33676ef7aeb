#include "recorder/files.h"

#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"

/* A short program that runs again and again is read only once. */
#define MOST_UNUSED 64

static bool is_same(const struct file_key *a, const struct file_key *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       a->build_id_size == b->build_id_size &&
	       __builtin_memcmp(a->build_id, b->build_id, a->build_id_size) == 0;
}

static void drop_unused(struct files *files)
{
	for (size_t i = 0; i < COUNT(files->buckets); i++) {
		for (struct mapped_file **link = &files->buckets[i], *file; (file = *link);) {
			if (file->references) {
				link = &file->next;
				continue;
			}
			*link = file->next;
			release(file->facts);
			release(file);
		}
	}
	files->unused = 0;
}

struct mapped_file *files_acquire(struct files *files, const struct file_key *key, const char *path)
{
	struct mapped_file *file, **bucket = &files->buckets[(size_t)(key->inode + *key->build_id) %
							     COUNT(files->buckets)];

	for (file = *bucket; file; file = file->next) {
		if (is_same(&file->key, key) && text_equal(file->path, path)) {
			files->unused -= !file->references++;
			return file;
		}
	}
	if (files->unused > MOST_UNUSED)
		drop_unused(files);

	const size_t size = text_length(path) + 1;

	file = allocate(sizeof(*file) + size);
	*file = (struct mapped_file){ .key = *key, .references = 1, .next = *bucket };
	__builtin_memcpy(file->path, path, size);
	return *bucket = file;
}

void files_release(struct files *files, struct mapped_file *file)
{
	files->unused += file && !--file->references;
}
