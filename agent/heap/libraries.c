#include "heap/libraries.h"

#include <sys/auxv.h>

#include "core/module_records.h"
#include "core/regions.h"
#include "core/service_wait.h"

struct libraries libraries;

uint32_t libraries_count(void)
{
	return libraries.count;
}

struct library *libraries_get(uint32_t number)
{
	return (struct library *)libraries.list.at + number - 1;
}

const uint8_t *libraries_record(const struct library *library)
{
	return (const uint8_t *)libraries.records.at + library->record_at;
}

static bool is_same(const struct module *a, const struct module *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->inode == b->inode &&
	       !__builtin_memcmp(a->build_id, b->build_id, sizeof(a->build_id)) &&
	       a->witnesses[0].value == b->witnesses[0].value &&
	       a->witnesses[1].value == b->witnesses[1].value;
}

static bool holds(const struct module *module, uintptr_t address)
{
	return address >= module->start && address < module->end;
}

/* One that is loaded again at the same address keeps its number, and so its stacks. */
static uint32_t number_of(const struct module *module, bool permanent)
{
	service_progress();
	for (uint32_t number = libraries.count; number; number--)
		if (is_same(&libraries_get(number)->module, module))
			return number;

	uint8_t record[MODULE_RECORDS_MAX];
	uint32_t size = (uint32_t)(module_records_describe(record, module) - record);

	if (!area_reserve(&libraries.list, (libraries.count + 1) * sizeof(struct library)) ||
	    !area_reserve(&libraries.records, libraries.records_size + size))
		return 0;

	struct library *library = libraries_get(++libraries.count);

	*library = (struct library){ .module = *module,
				     .permanent = permanent || holds(module, (uintptr_t)getauxval),
				     .checked = libraries.walk - 1,
				     .record_at = libraries.records_size,
				     .record_size = size };
	library->module.path = NULL;
	__builtin_memcpy((char *)libraries.records.at + library->record_at, record, size);
	libraries.records_size += size;
	return libraries.count;
}

/* Even a permanent library gives way to another number if its mapping is split or copied. */
static void note_unloaded(const struct module *module)
{
	if (!module->number)
		return;

	struct library *library = libraries_get(module->number);

	library->permanent = false;
	library->checked = libraries.walk - 1;
}

static long refresh(uintptr_t wanted, bool permanent)
{
	long result = modules_reopen();

	libraries.refreshes++;
	if (!result)
		result = modules_refresh(wanted, note_unloaded);

	struct module_table *table = modules_current();

	for (struct module *at = table->modules; at < table->modules + table->count; at++)
		if (!at->number && !result)
			at->number = number_of(at, permanent);
	modules_close();
	return result;
}

void libraries_refresh(uintptr_t wanted)
{
	if (!wanted)
		regions_keep_fresh();
	refresh(wanted, false);
}

long libraries_open(bool all_permanent)
{
	long result = modules_open();

	modules_close();
	return result ? result : refresh(0, all_permanent);
}

void libraries_clear(void)
{
	libraries.count = libraries.records_size = 0;
	area_release(&libraries.list);
	area_release(&libraries.records);
}

uint32_t libraries_find(uintptr_t address)
{
	const struct module *module = modules_find(modules_current(), address);
	uint32_t number = module ? module->number : 0;

	if (number && !libraries_is_checked(number)) {
		if (!module_is_loaded(module)) {
			libraries.is_in_doubt = true;
			return 0;
		}
		libraries_get(number)->checked = libraries.walk;
	}
	return number;
}

bool libraries_is_current(uint32_t number)
{
	const struct module *module =
		modules_find(modules_current(), libraries_get(number)->module.start);

	return module && module->number == number;
}
