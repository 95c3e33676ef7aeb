#include "perf/build_ids.h"

#include <string.h>

#include "base/cursor.h"

#define ID_FIELD 24

struct known_file {
	struct bytes build_id;
	bool has_several_ids; /* As when containers have different files at one path. */
	uint64_t last_inode, last_time;
};

void perf_build_ids_deinit(struct perf_build_ids *ids)
{
	map_deinit(&ids->files);
}

static struct known_file *file_at(struct perf_build_ids *ids, const char *path)
{
	union map_value *slot = map_slot(&ids->files, (uintptr_t)path, 0);

	if (!slot->pointer)
		slot->pointer = pool_allocate(ids->pool, sizeof(struct known_file));
	return slot->pointer;
}

/* Before Linux 5.11, perf pads the linkers' shorter ids, of 8 and 16 bytes, with zeros. */
static size_t unpadded_size(const uint8_t *id)
{
	static const uint8_t zeros[PERF_BUILD_ID_SIZE];

	for (size_t size = 0; size < PERF_BUILD_ID_SIZE; size += 8)
		if (memcmp(id + size, zeros, PERF_BUILD_ID_SIZE - size) == 0)
			return size;
	return PERF_BUILD_ID_SIZE;
}

bool perf_build_ids_add(struct perf_build_ids *ids, const struct perf_record *entry)
{
	struct cursor in = { .bytes = entry->body };

	cursor_unsigned(&in, 4);

	const struct bytes field = cursor_bytes(&in, ID_FIELD);
	const char *path = cursor_string(&in);

	if (in.bad || !field.data)
		return false;

	const size_t size = entry->misc & PERF_BUILD_ID_HAS_SIZE ? field.data[PERF_BUILD_ID_SIZE]
								 : unpadded_size(field.data);

	if (!size || size > PERF_BUILD_ID_SIZE || perf_mode_of(entry) > PERF_MODE_USER)
		return size <= PERF_BUILD_ID_SIZE;

	struct known_file *file = file_at(ids, pool_intern(ids->pool, path));
	const struct bytes id = { pool_intern_bytes(ids->pool, field.data, size), size };

	file->has_several_ids |= file->build_id.size && !bytes_equal(file->build_id, id);
	file->build_id = id;
	ids->count++;
	return true;
}

void perf_build_ids_note_file(struct perf_build_ids *ids, const char *path, uint64_t inode,
			      uint64_t time)
{
	struct known_file *file = file_at(ids, path);

	if (inode && time >= file->last_time) {
		file->last_inode = inode;
		file->last_time = time;
	}
}

struct bytes perf_build_id_of(struct perf_build_ids *ids, const char *path, uint64_t inode)
{
	const struct known_file *file = map_get(&ids->files, (uintptr_t)path, 0).pointer;

	if (!file || !file->build_id.size)
		return (struct bytes){ 0 };
	if (!file->has_several_ids && (!inode || inode == file->last_inode))
		return file->build_id;
	ids->doubtful_path = path;
	return (struct bytes){ 0 };
}
