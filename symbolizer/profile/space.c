#include "profile/space.h"

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define ARM_VECTORS 0xffff0000

struct space space_of(struct profile *profile, const struct recording *recording)
{
	return (struct space){ .id = ++profile->spaces,
			       .recording = (uint32_t)(recording - profile->recordings.at) };
}

void space_deinit(struct space *space)
{
	RELEASE(space->list);
	RELEASE(space->ever_loaded);
}

void space_unload(struct space *space, uint64_t start, uint64_t end)
{
	size_t kept = 0;

	EACH (placed, space->list)
		if (placed->end <= start || placed->start >= end)
			space->list.at[kept++] = *placed;
	space->list.count = kept;
	space->changes++;
}

static void name_mapping(struct pool *pool, struct mapping *mapping)
{
	const char *path = mapping->path;
	size_t length = strlen(path) - (ends_with(path, DELETED) ? strlen(DELETED) : 0);

	/* qemu leaves the kernel's own pages unnamed. */
	if (!length)
		mapping->path = mapping->start == ARM_VECTORS ? "[vectors]"
				: mapping->image.size         ? "[sigpage]"
							      : "[anon]";
	else if (*path != '[' && mapping->is_region)
		mapping->path = pool_format(pool, "[%.*s]", (int)length, path);
	else
		mapping->path = pool_intern_bytes(pool, path, length);
	mapping->path = pool_intern(pool, mapping->path);
	mapping->is_region = *mapping->path == '[';
}

/* A program can map a part of its code a second time, as node does. The agent finds no ELF header
 * below that part, but it is of the same file as the first mapping. */
static void identify_second_mapping(const struct space *space, const struct profile *profile,
				    struct mapping *mapping)
{
	EACH (placed, space->list) {
		const struct mapping *first = &profile->mappings.at[placed->mapping];
		const uint64_t skipped = mapping->offset - first->offset;
		const uint64_t size = first->end - first->start;

		if (!first->has_vaddr || strcmp(first->path, mapping->path) != 0 ||
		    skipped >= size || mapping->end - mapping->start > size - skipped)
			continue;

		struct mapping second = *first;

		second.start = mapping->start;
		second.end = mapping->end;
		second.offset = mapping->offset;
		second.vaddr += skipped;
		*mapping = second;
		return;
	}
}

static bool same_mapping(const struct mapping *a, const struct mapping *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->path == b->path && a->fingerprint == b->fingerprint &&
	       bytes_equal(a->build_id, b->build_id) && bytes_equal(a->image, b->image);
}

uint32_t space_load(struct space *space, struct profile *profile, struct mapping mapping)
{
	struct pool *pool = &profile->pool;
	size_t index = profile->mappings.count;

	if (mapping.is_region && *mapping.path == '/')
		identify_second_mapping(space, profile, &mapping);
	name_mapping(pool, &mapping);
	mapping.recording = space->recording;
	EACH (earlier, space->ever_loaded)
		if (same_mapping(&profile->mappings.at[*earlier], &mapping))
			index = *earlier;
	if (index == profile->mappings.count) {
		if (++profile->recordings.at[mapping.recording].mappings > MAX_MAPPINGS) {
			space_unload(space, mapping.start, mapping.end);
			return NO_MAPPING;
		}
		mapping.build_id.data =
			pool_intern_bytes(pool, mapping.build_id.data, mapping.build_id.size);
		mapping.image.data =
			pool_intern_bytes(pool, mapping.image.data, mapping.image.size);
		*PUSH(profile->mappings) = mapping;
		*PUSH(space->ever_loaded) = (uint32_t)index;
	}
	space_unload(space, mapping.start, mapping.end);

	size_t rank = RANK(space->list, mapping.start);

	(void)PUSH(space->list);
	memmove(space->list.at + rank + 1, space->list.at + rank,
		(space->list.count - 1 - rank) * sizeof(*space->list.at));
	space->list.at[rank] =
		(struct placed_mapping){ mapping.start, mapping.end, (uint32_t)index };
	return (uint32_t)index;
}

uint32_t space_find(const struct space *space, uint64_t address)
{
	size_t rank = RANK(space->list, address);

	return rank && address < space->list.at[rank - 1].end ? space->list.at[rank - 1].mapping
							      : NO_MAPPING;
}

void space_note_evidence(const struct space *space, struct profile *profile, struct map *seen,
			 uint64_t pc, bool is_return)
{
	union map_value *slot = map_slot(seen, pc, is_return);
	uint32_t index = slot->number ? NO_MAPPING : space_find(space, pc);

	slot->number = 1;
	if (index == NO_MAPPING)
		return;

	struct mapping *mapping = &profile->mappings.at[index];
	address_list *list = is_return ? &mapping->returns : &mapping->leaves;

	*PUSH(*list) = pc - mapping->start;
}
