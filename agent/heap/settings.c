#include "heap/settings.h"

#include "core/environment.h"
#include "core/log.h"
#include "core/text.h"
#include "shared/format.h"

#define LAST_SIGNAL 64

extern char **environ;

struct settings settings;

static uint64_t read_bytes(const char *name, uint64_t fallback)
{
	return environment_size(name, 0, ENVIRONMENT_ANY_SIZE, fallback);
}

static bool read_check(void)
{
	static const char levels[][10] = { "normal",    "minimal", "strict",
					   "draconian", "as-is",   "local" };
	const char *level = environment_get("HEAPCHECK");

	if (!level || !*level)
		return false;
	for (size_t i = 0; i < sizeof(levels) / sizeof(*levels); i++)
		if (text_equal(level, levels[i]))
			return true;
	log_problem("HEAPCHECK=%s is ignored: to check for leaks, set it to normal", level);
	return false;
}

static enum guard_side read_side(void)
{
	static const char sides[][8] = {
		[GUARD_END] = "end", [GUARD_START] = "start", [GUARD_EITHER] = "either"
	};
	const char *side = environment_get("HEAP_GUARD_SIDE");

	for (enum guard_side i = 0; side && i <= GUARD_EITHER; i++)
		if (text_equal(side, sides[i]))
			return i;
	if (side && *side)
		log_problem("HEAP_GUARD_SIDE=%s is ignored: it takes end, start or either", side);
	/* With every block guarded, the same run should find the same error. */
	return settings.guard_interval == 1 ? GUARD_END : GUARD_EITHER;
}

void settings_read(void)
{
	const char *cleanup = environment_get("HEAP_PROFILE_CLEANUP");
	const bool only_mappings = environment_is_true(environment_get("HEAP_PROFILE_ONLY_MMAP"));

	settings = (struct settings){
		.allocation_interval = read_bytes("HEAP_PROFILE_ALLOCATION_INTERVAL", 1 << 30),
		.deallocation_interval = read_bytes("HEAP_PROFILE_DEALLOCATION_INTERVAL", 0),
		.inuse_interval = read_bytes("HEAP_PROFILE_INUSE_INTERVAL", 100 << 20),
		.time_interval = environment_duration("HEAP_PROFILE_TIME_INTERVAL"),
		.sample_interval =
			environment_number("HEAP_PROFILE_SAMPLE_INTERVAL", 0, 256 << 20, 0),
		.max_memory = (size_t)environment_size("HEAP_PROFILE_MAX_MEMORY", 256 << 10,
						       SIZE_MAX, 128 << 20),
		.stack_words =
			environment_number("HEAP_PROFILE_STACK_WORDS", 8, JOURNAL_MAX_WORDS, 2048),
		.signal = (int)environment_number("HEAPPROFILESIGNAL", 1, LAST_SIGNAL, 0),
		.guard_interval = environment_number("HEAP_GUARD", 0, 64 << 20, 0),
		.cleanup = !cleanup || environment_is_true(cleanup),
		.check_leaks = read_check(),
		.counts_blocks = !only_mappings,
		.counts_mappings =
			only_mappings || environment_is_true(environment_get("HEAP_PROFILE_MMAP")),
	};
	if (settings.guard_interval) {
		settings.guard_slots = environment_number("HEAP_GUARD_SLOTS", 1, UINT16_MAX, 0);
		settings.guard_side = read_side();
	}
	if (settings.check_leaks && settings.sample_interval)
		log_problem("HEAP_PROFILE_SAMPLE_INTERVAL is ignored: HEAPCHECK needs every block");
	/* To pprof, an interval of 1 means that nothing was left out. */
	if (settings.check_leaks || settings.sample_interval == 1)
		settings.sample_interval = 0;
}

void settings_hide(bool hide)
{
	const char from = hide ? 'H' : '#', to = hide ? '#' : 'H';

	for (char **entry = environ; entry && *entry; entry++)
		if (**entry == from &&
		    (text_after(*entry + 1, "EAPPROFILE") || text_after(*entry + 1, "EAPCHECK=") ||
		     text_after(*entry + 1, "EAP_GUARD=")))
			**entry = to;
}
