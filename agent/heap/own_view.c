#include "heap/own_view.h"

#include "core/extent.h"
#include "core/service_wait.h"
#include "heap/area.h"

static struct area regions;

static struct memory_region *region_at(size_t index)
{
	return (struct memory_region *)regions.at + index;
}

static size_t read_memory(struct process_view *view, board_word address, void *out, size_t size)
{
	const struct own_view *own = (struct own_view *)view;
	size_t done = 0;

	for (size_t part; done < size; done += part) {
		part = SYS_PAGE - (address + done) % SYS_PAGE;
		part = part < size - done ? part : size - done;
		if (!peek_read(&own->peek, address + done, (char *)out + done, part))
			break;
	}
	service_progress();
	return done;
}

static bool find_region(struct process_view *view, board_word address, struct memory_region *region)
{
	for (size_t i = 0; i < ((struct own_view *)view)->region_count; i++) {
		if (address < region_at(i)->end) {
			*region = *region_at(i);
			return true;
		}
	}
	return false;
}

static bool is_code(struct process_view *view, board_word address)
{
	const uint32_t number = libraries_find(address);

	if (!number || address == libraries_get(number)->module.elf.header)
		return false;
	stack_writer_library(((struct own_view *)view)->writer, libraries_get(number));
	return true;
}

/* A shared mapping may be a device, so it is never taken for a stack. */
static bool add_region(const struct maps_entry *mapping, void *arg)
{
	struct own_view *own = arg;

	if (!area_reserve(&regions, (own->region_count + 1) * sizeof(struct memory_region)))
		return false;
	*region_at(own->region_count++) =
		(struct memory_region){ mapping->start, mapping->end,
					mapping->writable && !mapping->shared };
	return true;
}

void own_view_open(struct own_view *own, struct stack_writer *writer)
{
	char buffer[SYS_PAGE];

	*own = (struct own_view){ .view = { .machine = MACHINE_ELF,
					    .word_size = sizeof(board_word),
					    .read = read_memory,
					    .find_region = find_region,
					    .is_code = is_code },
				  .writer = writer };
	maps_visit(buffer, sizeof(buffer), MAPS_ALL, add_region, own);
	peek_open(&own->peek);
}

void own_view_close(struct own_view *own)
{
	peek_close(&own->peek);
	area_release(&regions);
}
