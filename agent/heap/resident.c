#include "heap/resident.h"

#include <sys/auxv.h>

#include "core/emulation.h"
#include "core/modules.h"
#include "core/service.h"
#include "core/tasks.h"
#include "core/text.h"
#include "heap/area.h"
#include "heap/pages.h"

#define KIB 1024

static size_t present_in(const void *start, size_t size)
{
	const size_t page = getauxval(AT_PAGESZ);
	size_t present = 0;

	for (size_t at = 0; start && at < size; at += page) {
		present += pages_state((uintptr_t)start + at) >= PAGE_PRESENT ? page : 0;
		service_progress();
	}
	return present;
}

static bool add_mapping(const struct maps_entry *mapping, void *arg)
{
	struct heap_record *record = arg;
	const size_t present = present_in((const void *)mapping->start,
					  mapping->readable ? mapping->end - mapping->start : 0);

	record->resident += present;
	record->anonymous += mapping->inode || mapping->shared ? 0 : present;
	return true;
}

static void read_status(struct heap_record *record)
{
	char text[TASKS_STATUS_SIZE];
	const char *at = text;
	uint32_t pages[3] = { 0 };

	/* The first thread's files have no sizes once it has ended. */
	tasks_read(service_tid(), "status", text, sizeof(text));
	record->highest_resident = KIB * tasks_status_number(&at, "VmHWM", 10);

	/* Unlike RssAnon, this is in kernels before 4.5 too. */
	tasks_read(service_tid(), "statm", text, sizeof(text));
	text_parse_list(text, pages, 3);
	record->resident = (uint64_t)pages[1] * getauxval(AT_PAGESZ);
	record->anonymous = (uint64_t)(pages[1] - pages[2]) * getauxval(AT_PAGESZ);
	if (record->highest_resident && record->highest_resident < record->resident)
		record->highest_resident = record->resident;
}

void resident_measure(struct heap_record *record)
{
	char buffer[512];

	pages_open();
	/* Under qemu-user, the kernel's sums include the emulator. */
	if (emulation_is_active())
		maps_visit(buffer, sizeof(buffer), MAPS_ALL, add_mapping, record);
	else
		read_status(record);

	size_t own = present_in(service_stack(), SERVICE_STACK_SIZE) +
		     present_in(modules_current(), modules_size(modules_current()->capacity));

	for (const struct area *area = area_list(); area; area = area->next)
		own += present_in(area->at, area->size);
	record->own_resident = own < record->anonymous ? own : record->anonymous;
	pages_close();
}
