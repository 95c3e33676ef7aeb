#include "unwind/lost_return.h"

#include <string.h>

#include "unwind/trials.h"

#define MOST_CALLS 4096
/* Another module is searched for calls if a word within this many bytes of sp points into it. */
#define SEARCHED_STACK 65536

typedef VECTOR(const struct region *) region_list;

static bool is_export(struct address_info *callee, const char *name)
{
	struct module *module = callee->region->code->module;
	address_list versions = { 0 };
	bool found = false;

	module_exports(module, name, &versions);
	EACH (version, versions)
		found |= code_address(module_binary(module)->arch, *version) == callee->function;
	RELEASE(versions);
	return found;
}

static bool is_exported(struct address_info *callee)
{
	struct symbols all = { 0 };
	bool found = false;

	module_list_aliases(callee->region->code->module, &all);
	EACH (symbol, all.list)
		found = found ||
			(symbol->start == callee->function && is_export(callee, symbol->name));
	symbols_deinit(&all);
	return found;
}

static bool leads_to(struct code *code, uint64_t target, struct address_info *callee)
{
	const char *name;
	uint64_t stub;

	return (code == callee->region->code && target == callee->function) ||
	       (module_plt_stub(code->module, target, &stub, &name) && name &&
		is_export(callee, name));
}

/* Adds the link-time return address of each direct call. Data can look like one too. */
static void find_calls(struct code *code, struct address_info *callee, address_list *calls)
{
	const struct elf_file *file = module_binary(code->module);
	const uint8_t thumb_bit = file->arch->thumb_bit;
	struct map targets = { 0 };
	uint64_t target;
	bool is_new;

	EACH (span, file->code) {
		for (uint64_t at = span->start + 4; at < span->end && calls->count <= MOST_CALLS;
		     at += thumb_bit ? 1 : 4) {
			if (elf_call_before(file, at, &target) != CALL_DIRECT)
				continue;

			union map_value *known = map_insert(&targets, target, 0, &is_new);

			if (is_new)
				known->number =
					leads_to(code, code_address(file->arch, target), callee);
			if (known->number)
				*PUSH(*calls) = at;
		}
	}
	map_deinit(&targets);
}

/* Many threads wait in the same function. The list ends with a 0, and lasts as long as the cache.
 */
static const uint64_t *calls_in(struct address_cache *cache, struct code *code,
				struct address_info *callee)
{
	union map_value *known = map_slot(&cache->calls_of, (uintptr_t)code, (uintptr_t)callee);
	address_list calls = { 0 };

	if (!known->pointer) {
		find_calls(code, callee, &calls);
		(void)PUSH(calls);
		known->pointer = (void *)pool_intern_bytes(&cache->pool, calls.at,
							   calls.count * sizeof(*calls.at));
		RELEASE(calls);
	}
	return known->pointer;
}

static void add_region(const struct walk_task *task, uint64_t address, region_list *regions)
{
	const struct region *region = task->space->find(task->space->arg, address);

	EACH (known, *regions)
		if (*known == region)
			return;
	if (region && region->code && module_binary(region->code->module))
		*PUSH(*regions) = region;
}

static void add_regions_on_stack(const struct walk_task *task, region_list *regions)
{
	struct stack_memory *memory = task->thread->memory;
	const uint64_t sp = task->thread->registers.values[task->arch->sp];
	uint64_t value;

	for (uint64_t offset = 0; offset < SEARCHED_STACK; offset += task->arch->word_size)
		if (memory->read_word(memory, sp + offset, &value))
			add_region(task, value, regions);
}

/* On ARM, these unwind an exception by changing the registers that they have saved. */
static bool is_exception_unwinder(const struct address_info *info)
{
	const struct symbol *symbol =
		symbols_find(module_symbols(info->region->code->module), info->query.vaddr);

	return symbol && strstr(symbol->name, "_Unwind_R");
}

/* Returns the last frame if its return address is lost, and not just wrong. /proc does not give the
 * link register of a blocked thread. */
static struct address_info *find_callee(const struct walk_task *task, enum ending ending)
{
	const frame_list frames = task->unwinder->frames;
	const struct unwound_frame *last = &frames.at[frames.count - 1];

	if ((ending != ENDING_NOT_SAVED && ending != ENDING_DOUBT) || !last->region ||
	    !last->region->code || !module_binary(last->region->code->module))
		return NULL;

	struct address_info *info = task->unwinder->last_info;

	return info && info->id == last->address_id && address_function(info) &&
			       (frames.count == 1
					? ending == ENDING_NOT_SAVED && !task->thread->has_status
					: is_exception_unwinder(info))
		       ? info
		       : NULL;
}

void lost_return_settle(const struct walk_task *task, struct walk_plan *plan, enum ending ending)
{
	struct address_info *callee =
		task->arch->link && !plan->depth ? find_callee(task, ending) : NULL;

	if (!callee)
		return;

	const size_t depth = task->unwinder->frames.count;
	const bool has_other_callers = is_exported(callee);
	VECTOR(struct trial) trials = { 0 };
	region_list regions = { 0 };

	add_region(task, plan->key.pc, &regions);
	if (has_other_callers || depth > 1)
		add_regions_on_stack(task, &regions);
	EACH (region, regions) {
		for (const uint64_t *call =
			     calls_in(&task->unwinder->cache, (*region)->code, callee);
		     *call; call++) {
			struct trial *trial = PUSH(trials);

			trial->plan = *plan;
			trial->plan.assumed_depth = depth;
			trial->plan.assumed_return = *call + (*region)->bias;
		}
	}
	if (trials.count && trials.count <= MOST_CALLS) {
		const struct walk_plan chosen = trials_choose(task, trials.at, trials.count);

		/* The true call may be one that was not found, so a rival must have more to show.
		 */
		if (walk_thread(task, &chosen, NULL).ending == ENDING_WHOLE &&
		    (!has_other_callers || frames_call_directly(task->unwinder->frames, depth + 1)))
			*plan = chosen;
	}
	RELEASE(trials);
	RELEASE(regions);
}
