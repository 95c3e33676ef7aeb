#include "locks/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/demangle.h"
#include "unwind/address_space.h"

struct sorted_mapping {
	uint32_t recording, index;
	uint64_t start;
};

static int by_place(const void *left, const void *right)
{
	const struct sorted_mapping *a = left, *b = right;

	return a->recording != b->recording ? COMPARE(a->recording, b->recording)
					    : COMPARE(a->start, b->start);
}

static void sort_mappings(struct lock_namer *namer)
{
	EACH (mapping, namer->profile->mappings)
		if (!mapping->is_region)
			*PUSH(namer->mappings) = (struct sorted_mapping){
				mapping->recording,
				(uint32_t)(mapping - namer->profile->mappings.at), mapping->start
			};
	SORT(namer->mappings, by_place);
}

/* A file's data follows its code. NO_MAPPING also if two files have had that place in turn. */
static uint32_t mapping_below(struct lock_namer *namer, uint32_t recording, uint64_t address)
{
	const struct sorted_mapping key = { .recording = recording, .start = address };
	size_t low = 0;

	if (!namer->mappings.count)
		sort_mappings(namer);
	for (size_t high = namer->mappings.count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (by_place(&namer->mappings.at[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || namer->mappings.at[low - 1].recording != recording)
		return NO_MAPPING;

	const struct sorted_mapping *found = &namer->mappings.at[low - 1];
	const struct mapping *mappings = namer->profile->mappings.at;

	if (low > 1 && found[-1].recording == recording &&
	    mappings[found[-1].index].end > found->start)
		return NO_MAPPING;
	return found->index;
}

static bool is_writable_data(const struct elf_file *file, uint64_t vaddr)
{
	EACH (segment, file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_W &&
		    vaddr - segment->vaddr < segment->memory_size)
			return true;
	return false;
}

/* A variable of just a lock's size, with the lock's futex in it, is that lock. */
static bool has_size_of(uint64_t size, enum lock_sort sort, unsigned word_size)
{
	if (sort == LOCK_RWLOCK)
		return size == (word_size == 8 ? 56 : 32);
	return sort == LOCK_MUTEX && size == (word_size == 8 ? 40 : 24);
}

/* gcc numbers a function's static variables, as in lock.3. */
static const char *variable_name(const char *symbol, struct pool *pool)
{
	const char *bare = pool_intern_bytes(pool, symbol, strcspn(symbol, "@"));
	const char *dot = strrchr(bare, '.');

	if (demangle_applies(bare))
		return demangle(bare, true, pool).signature;
	return dot && dot != bare && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")]
		       ? pool_intern_bytes(pool, bare, (size_t)(dot - bare))
		       : bare;
}

struct lock_name lock_name_of(struct lock_namer *namer, uint32_t recording, uint64_t address,
			      enum lock_sort sort)
{
	const uint32_t index = mapping_below(namer, recording, address);
	const struct region *region = index == NO_MAPPING || !namer->region_of
					      ? NULL
					      : namer->region_of(namer->arg, index);
	struct module *module = region && region->code ? region->code->module : NULL;
	const uint64_t vaddr = module ? address - region->bias : 0;
	struct lock_name name = { .address = address };

	if (!module || !is_writable_data(module_file(module), vaddr)) {
		name.text = pool_format(namer->pool, "0x%" PRIx64, address);
		return name;
	}

	const struct variable *variable = module_variable_at(module, vaddr);

	name.module = namer->profile->mappings.at[index].path;
	if (!variable) {
		name.text = pool_format(namer->pool, "%s+0x%" PRIx64,
					profile_module_name(name.module), vaddr);
		return name;
	}

	const uint64_t offset = vaddr - variable->start;

	name.is_symbol = true;
	name.text = variable_name(variable->name, namer->pool);
	if (has_size_of(variable->size, sort, module_file(module)->word_size))
		name.address -= offset;
	else if (offset)
		name.text = pool_format(namer->pool, "%s+0x%" PRIx64, name.text, offset);
	return name;
}

void lock_namer_deinit(struct lock_namer *namer)
{
	RELEASE(namer->mappings);
}
