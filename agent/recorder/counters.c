#include "recorder/counters.h"

#include "core/text.h"
#include "recorder/perf_abi.h"
#include "runtime/start.h"

bool counter_find(const char *name, struct counter *counter)
{
	static const struct {
		char name[14];
		uint8_t type, config;
	} named[] = {
		{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
		{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
		{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
		{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
		{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
		{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	};

	for (size_t i = 0; i < COUNT(named); i++) {
		if (text_equal(name, named[i].name)) {
			*counter = (struct counter){ named[i].type, named[i].config, i == 0,
						     named[i].type == PERF_TYPE_HARDWARE };
			return true;
		}
	}

	const char *digits = text_after(name, "r"), *end = digits;

	if (!digits)
		return false;
	*counter = (struct counter){ PERF_TYPE_RAW, text_parse_wide(&end, 16), false, true };
	return end > digits && end - digits <= 16 && !*end;
}
