#include "unwind/unseen_vdso.h"

#include <string.h>

#include "unwind/trials.h"

#define MOST_FRAME_WORDS 32

static bool calls_vdso(const struct walk_task *task, uint64_t return_address)
{
	static const char *const names[] = { "clock_gettime", "clock_getres", "gettimeofday" };
	const struct address_info *info =
		address_info_at(&task->unwinder->cache, task->space, task->arch,
				key_of_return(task->arch, return_address));

	if (!info || !info->region->code || info->call != CALL_INDIRECT)
		return false;

	const struct symbol *symbol =
		symbols_find(module_symbols(info->region->code->module), info->query.vaddr);

	for (size_t i = 0; symbol && i < COUNT_OF(names); i++)
		if (strstr(symbol->name, names[i]))
			return true;
	return false;
}

/* A frame of `size` bytes that ends with the return address, or with 0 no frame at all. */
static const struct frame_rule *rule_for(const struct walk_task *task, int32_t size)
{
	const struct arch *arch = task->arch;
	struct frame_rule rule = { .cfa_register = arch->sp,
				   .cfa_offset = size,
				   .return_register = arch->link ?: arch->pc };

	for (uint32_t left = arch->preserved; left; left &= left - 1)
		rule.registers[__builtin_ctz(left)].place = PLACE_LOST;
	if (size)
		rule.registers[rule.return_register] =
			(struct register_rule){ PLACE_STACK, -arch->word_size };
	return pool_intern_bytes(&task->unwinder->cache.pool, &rule, sizeof(rule));
}

/* What that rule takes for the return address. */
static bool read_return(const struct walk_task *task, int32_t size, uint64_t *address)
{
	const struct arch *arch = task->arch;
	const struct registers *registers = &task->thread->registers;
	struct stack_memory *memory = task->thread->memory;

	*address = registers->values[arch->link];
	if (!size)
		return arch->link && registers->known >> arch->link & 1;
	return memory->read_word(
		memory, registers->values[arch->sp] + (uint64_t)size - arch->word_size, address);
}

void unseen_vdso_settle(const struct walk_task *task, struct walk_plan *plan)
{
	struct trial trials[MOST_FRAME_WORDS];
	size_t count = 0;

	for (int32_t words = 0; words < MOST_FRAME_WORDS; words++) {
		const int32_t size = words * task->arch->word_size;
		uint64_t address;

		if (!read_return(task, size, &address) || !calls_vdso(task, address))
			continue;
		trials[count] = (struct trial){ .plan = *plan };
		trials[count++].plan.first_rule = rule_for(task, size);
	}
	if (!count)
		return;

	const struct walk_plan chosen = trials_choose(task, trials, count);

	if (walk_thread(task, &chosen, NULL).ending == ENDING_WHOLE)
		*plan = chosen;
}
