#include "heap/guard_limits.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "core/log.h"
#include "core/sys.h"
#include "core/text.h"
#include "heap/guard_pool.h"
#include "heap/settings.h"

/* By default, there are this many slots divided by N. */
#define SLOTS_FOR_ALL 8192
#define LEAST_DEFAULT 16
#define USUAL_MAP_COUNT 65530
/* A live block adds two mappings, so the pool can take half of them. */
#define MAPPINGS_SHARE 4
#define MEMORY_SHARE 8
#define SPACE_SHARE 4

static uint32_t read_number(const char *path, uint32_t fallback)
{
	char text[32];
	const char *at = text;

	sys_read_text(SYS_CWD, path, text, sizeof(text));
	while (*at && !text_is_digit(*at))
		at++;
	return *at ? (uint32_t)text_parse(&at, 10) : fallback;
}

static uint32_t default_slots(void)
{
	const uint32_t page_kib = (uint32_t)getauxval(AT_PAGESZ) >> 10;
	uint32_t slots = SLOTS_FOR_ALL / settings.guard_interval;

	if (slots > LEAST_DEFAULT) {
		const uint32_t pages = read_number("/proc/meminfo", UINT32_MAX) / page_kib;

		slots = slots < pages / MEMORY_SHARE ? slots : pages / MEMORY_SHARE;
	}
	return slots > LEAST_DEFAULT ? slots : LEAST_DEFAULT;
}

uint32_t guard_limits_slots(void)
{
	const uint32_t most =
		read_number("/proc/sys/vm/max_map_count", USUAL_MAP_COUNT) / MAPPINGS_SHARE;
	uint32_t slots = settings.guard_slots ? settings.guard_slots : default_slots();
	const char *limit = "vm.max_map_count";
	unsigned long space[2] = { (unsigned long)-1 };

	sys_limit(RLIMIT_AS, space);
	slots = slots < most ? slots : most;
	for (; slots > 1 && guard_pool_size(slots) > *space / SPACE_SHARE; slots /= 2)
		limit = "the address space";
	if (slots < settings.guard_slots)
		log_problem("HEAP_GUARD_SLOTS is lowered to %u, to leave room in %s", slots, limit);
	return slots;
}
