#include "heap/mappings.h"

#include <sys/auxv.h>

#include "heap/accounting.h"
#include "heap/sampling.h"
#include "heap/settings.h"

struct mapping {
	uintptr_t start, end; /* As asked for, so the end may be inside a page. */
	uint32_t site, serial;
};

/* The list is in falling order of address, which is the order in which the kernel maps. */
static struct {
	struct area list;
	size_t count;
	_Atomic uint32_t serial;
} mappings;

static struct mapping *mapping_at(size_t index)
{
	return (struct mapping *)mappings.list.at + index;
}

/* The index of the highest mapping that starts below `address`, or the count. */
static size_t first_below(uintptr_t address)
{
	size_t low = 0;

	for (size_t high = mappings.count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (mapping_at(middle)->start < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool insert(struct mapping mapping)
{
	if (!mapping.site ||
	    !area_reserve(&mappings.list, (mappings.count + 1) * sizeof(mapping))) {
		accounting_drop(mapping.end - mapping.start);
		return false;
	}

	const size_t index = first_below(mapping.start);

	__builtin_memmove(mapping_at(index + 1), mapping_at(index),
			  (mappings.count++ - index) * sizeof(mapping));
	*mapping_at(index) = mapping;
	return true;
}

uint32_t mappings_serial(void)
{
	return mappings.serial;
}

void mappings_add(const struct call *call, uintptr_t start, size_t size)
{
	const uint32_t site =
		sites_intern(call, sampling_group(settings.sample_interval, size), true);

	if (insert((struct mapping){ start, start + size, site, ++mappings.serial }))
		accounting_count(site, size);
}

static void keep_part(struct mapping part, uintptr_t start, uintptr_t end)
{
	part.start = start;
	part.end = end;
	if (start < end && insert(part))
		accounting_count_again(part.site, end - start);
}

void mappings_remove(uintptr_t start, size_t size, uint32_t serial)
{
	const uintptr_t end = start + size + -size % getauxval(AT_PAGESZ);

	for (uintptr_t below = end; below > start;) {
		const size_t index = first_below(below);

		if (index == mappings.count || mapping_at(index)->end <= start)
			return;

		const struct mapping found = *mapping_at(index);

		below = found.start;
		/* Serial numbers wrap, but few can have been given out since the caller's. */
		if (found.serial - serial - 1 < mappings.serial - serial)
			continue;
		__builtin_memmove(mapping_at(index), mapping_at(index + 1),
				  (--mappings.count - index) * sizeof(found));
		accounting_discount(found.site, found.end - found.start);
		keep_part(found, end, found.end);
		keep_part(found, found.start, start);
	}
}

bool mappings_hold(uintptr_t address)
{
	const size_t index = first_below(address + 1);

	return index < mappings.count && address < mapping_at(index)->end;
}

void mappings_clear(void)
{
	mappings.count = 0;
	area_release(&mappings.list);
}
