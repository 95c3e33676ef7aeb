#include "core/capture_check.h"

#include "core/process.h"

/* Handlers notice most changes themselves. A routine look finds libraries that so far are only
 * callers, and swaps of libraries that no build id tells apart. */
#define ROUTINE_INTERVAL MS(500)
#define UNNUMBERED_INTERVAL MS(20)
/* Routine looks take at most about this share of the time. */
#define COST_RATIO 100
/* They take a larger one where they would otherwise be further apart than this. */
#define LONG_INTERVAL SECONDS(2)
#define LONG_COST_RATIO 10

static struct {
	void (*unloaded)(const struct module *);
	uint64_t next_look;
	uintptr_t memory_sign;  /* From before the last look. */
	uintptr_t missing_page; /* Holds code, yet the last look did not list it. */
} placement;

static long look(uintptr_t wanted)
{
	int clock = sys_thread_clock(0, CPU_CLOCK_EXACT);
	uint64_t before = sys_clock(clock);

	placement.missing_page = 0;
	/* A look for one address may be partial, and so stands in for no routine one. */
	if (wanted)
		return modules_refresh(wanted, placement.unloaded);
	placement.memory_sign = process_memory_sign();
	regions_keep_fresh();

	long result = modules_refresh(0, placement.unloaded);
	uint64_t cost = sys_clock(clock) - before, pause = cost * COST_RATIO;
	uint64_t least =
		modules_current()->holds_unnumbered ? UNNUMBERED_INTERVAL : ROUTINE_INTERVAL;

	if (pause > LONG_INTERVAL)
		pause = cost * LONG_COST_RATIO > LONG_INTERVAL ? cost * LONG_COST_RATIO
							       : LONG_INTERVAL;
	placement.next_look = sys_now() + (pause < least ? least : pause);
	return result;
}

long capture_check_open(void (*unloaded)(const struct module *))
{
	long result = modules_open();

	placement.unloaded = unloaded;
	return result ? result : look(0);
}

void capture_check_look(void)
{
	look(0);
}

void capture_check_tick(uint64_t now)
{
	if (now < placement.next_look)
		return;
	if (modules_current()->holds_unnumbered || !placement.memory_sign ||
	    placement.memory_sign != process_memory_sign())
		look(0);
	else
		placement.next_look = now + ROUTINE_INTERVAL;
}

/* Whether an earlier capture's look has served this one too. */
static bool is_looked_for(const struct capture *capture, uintptr_t pc)
{
	const struct module *module = modules_find(modules_current(), pc);

	if (capture->generation == modules_current()->generation)
		return page_of(pc) == placement.missing_page;
	return module && module_is_loaded(module);
}

/* Brings the table up to date. If the pc was in doubt, returns the module that it proves to be in.
 */
static const struct module *find_leaf(const struct capture *capture)
{
	uintptr_t pc = capture->snapshot.pc, page = page_of(pc);
	uint32_t copy[SYS_PAGE / sizeof(uint32_t)];

	/* If the pc is not in doubt, it is a caller's library that has gone. */
	if (!is_looked_for(capture, pc))
		look(capture->pc_in_doubt ? pc : 0);

	const struct module *module = modules_find(modules_current(), pc);

	if (!module) {
		/* A full table would otherwise be read again for each sample. */
		if (modules_current()->is_full)
			placement.missing_page = page;
		return NULL;
	}
	if (!capture->pc_in_doubt)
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

static bool admit(const struct capture *capture, const struct module *leaf, uintptr_t *value)
{
	if (*value >= capture->snapshot.sp && *value <= capture->stack_top)
		return true;
	*value &= machine_code_mask();

	const struct module *module = modules_find(modules_current(), *value);

	return module && (module == leaf || module->since <= capture->generation);
}

void capture_check_check(struct capture *capture)
{
	struct snapshot *snapshot = &capture->snapshot;
	size_t kept = 0;

	if (!capture->unsifted && capture->generation == modules_current()->generation)
		return;

	const struct module *leaf = capture->unsifted ? find_leaf(capture) : NULL;
	uintptr_t pc = snapshot->pc;

	if (capture->pc_in_doubt ? !leaf : !admit(capture, NULL, &pc))
		snapshot->flags |= SAMPLE_UNPLACED;
	for (unsigned i = 0; i < MACHINE_REGISTERS; i++)
		if (!admit(capture, leaf, &snapshot->registers[i]))
			snapshot->known &= ~(1u << i);
	for (size_t i = 0; i < capture->word_count; i++)
		if (admit(capture, leaf, &capture->words[i].value))
			capture->words[kept++] = capture->words[i];
	capture->word_count = kept;
}
