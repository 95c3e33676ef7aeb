#include "core/capture_check.h"

#include "core/process.h"

/* Handlers notice most changes themselves. A routine refresh finds the rest: libraries that so far
 * appear only as callers, and a library with no build id that has replaced another. */
#define ROUTINE_INTERVAL MS(500)
/* Programs load most libraries early, so the interval starts at this share of the profile's age. */
#define AGE_RATIO 8
#define NO_BUILD_ID_INTERVAL MS(20)
/* Routine refreshes take about a hundredth of the time at most. */
#define COST_RATIO 100
/* If that would put them further apart than this, they may take a tenth. */
#define LONG_INTERVAL SECONDS(2)
#define LONG_COST_RATIO 10

static struct {
	void (*unloaded)(const struct module *);
	uint64_t opened, next_refresh;
	uintptr_t memory_hash;  /* From before the last refresh. */
	uintptr_t missing_page; /* It holds code, but the last refresh did not list it. */
} checker;

static uint64_t routine_interval(void)
{
	uint64_t early = (sys_now() - checker.opened) / AGE_RATIO;

	return early < ROUTINE_INTERVAL ? early : ROUTINE_INTERVAL;
}

static long refresh(uintptr_t wanted)
{
	int clock = sys_thread_clock(0, CPU_CLOCK_EXACT);
	uint64_t before = sys_clock(clock);

	checker.missing_page = 0;
	/* A refresh for one address may be partial, so it does not postpone the routine one. */
	if (wanted)
		return modules_refresh(wanted, checker.unloaded);
	checker.memory_hash = process_memory_hash();
	regions_keep_fresh();

	long result = modules_refresh(0, checker.unloaded);
	uint64_t cost = sys_clock(clock) - before, pause = cost * COST_RATIO;
	uint64_t least =
		modules_current()->lacks_build_id ? NO_BUILD_ID_INTERVAL : routine_interval();

	if (pause > LONG_INTERVAL)
		pause = cost * LONG_COST_RATIO > LONG_INTERVAL ? cost * LONG_COST_RATIO
							       : LONG_INTERVAL;
	checker.next_refresh = sys_now() + (pause < least ? least : pause);
	return result;
}

long capture_check_open(void (*unloaded)(const struct module *))
{
	long result = modules_open();

	checker.unloaded = unloaded;
	checker.opened = sys_now();
	return result ? result : refresh(0);
}

void capture_check_refresh(void)
{
	modules_refresh(0, checker.unloaded);
}

void capture_check_tick(uint64_t now)
{
	if (now < checker.next_refresh)
		return;
	if (modules_current()->lacks_build_id || !checker.memory_hash ||
	    checker.memory_hash != process_memory_hash())
		refresh(0);
	else
		checker.next_refresh = now + routine_interval();
}

/* Whether a refresh for an earlier capture already covers this one. */
static bool is_refreshed_for(const struct capture *capture, uintptr_t pc)
{
	const struct module *module = modules_find(modules_current(), pc);

	if (capture->generation == modules_current()->generation)
		return page_of(pc) == checker.missing_page;
	return module && module_is_loaded(module);
}

/* Brings the table up to date. If the pc was unknown, returns the module that it proves to be in,
 * or null. */
static const struct module *find_leaf(const struct capture *capture)
{
	uintptr_t pc = capture->snapshot.pc, page = page_of(pc);
	uint32_t copy[SYS_PAGE / sizeof(uint32_t)];

	/* If the pc is known, a caller's library has gone, so the whole list is read. */
	if (!is_refreshed_for(capture, pc))
		refresh(capture->pc_is_unknown ? pc : 0);

	const struct module *module = modules_find(modules_current(), pc);

	if (!module) {
		/* A full table would otherwise be read again for each sample. */
		if (modules_current()->is_full)
			checker.missing_page = page;
		return NULL;
	}
	if (!capture->pc_is_unknown)
		return NULL;
	if (!module->is_elf)
		return module;
	/* The second test closes the gap between reading the table and reading the page. */
	return peek_read(modules_peek(), page, copy, sizeof(copy)) &&
			       capture_hash_page(copy) == capture->page_hash &&
			       module_is_loaded(module)
		       ? module
		       : NULL;
}

static bool is_valid(const struct capture *capture, const struct module *leaf, uintptr_t *value)
{
	if (*value >= capture->snapshot.sp && *value <= capture->stack_top)
		return true;
	*value &= machine_code_mask();

	const struct module *module = modules_find(modules_current(), *value);

	return module && (module == leaf || module->since <= capture->generation);
}

void capture_check_apply(struct capture *capture)
{
	struct snapshot *snapshot = &capture->snapshot;
	size_t kept = 0;

	if (!capture->unfiltered && capture->generation == modules_current()->generation)
		return;

	const struct module *leaf = capture->unfiltered ? find_leaf(capture) : NULL;
	uintptr_t pc = snapshot->pc;

	if (capture->pc_is_unknown ? !leaf : !is_valid(capture, NULL, &pc))
		snapshot->flags |= SAMPLE_UNPLACED;
	for (unsigned i = 0; i < MACHINE_REGISTERS; i++)
		if (!is_valid(capture, leaf, &snapshot->registers[i]))
			snapshot->known &= ~(1u << i);
	for (size_t i = 0; i < capture->word_count; i++)
		if (is_valid(capture, leaf, &capture->words[i].value))
			capture->words[kept++] = capture->words[i];
	capture->word_count = kept;
	capture->lineage.number = 0;
}
