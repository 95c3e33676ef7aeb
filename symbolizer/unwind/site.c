#include "unwind/site.h"

#include <string.h>

/* Start-up code is this short. The loader's has several names, and old glibc's has no size. */
#define START_UP_SIZE 96
/* The helpers from here on are leaves that leave the stack alone. */
#define VECTORS_LEAVES 0xffff0fa0

static struct bytes code_from(const struct region *region, uint64_t pc)
{
	uint64_t offset = pc - region->start;

	if (offset < region->image.size)
		return (struct bytes){ region->image.data + offset,
				       region->image.size - (size_t)offset };
	if (!region->code || !region->code->module->files.binary)
		return (struct bytes){ 0 };
	return elf_cursor_at(region->code->module->files.binary, pc - region->bias).bytes;
}

static enum sigreturn find_sigreturn(const struct region *region, unsigned machine,
				     struct site_key key)
{
	enum sigreturn found = SIGRETURN_NONE;

	/* An interrupted pc may be at the sequence's second instruction. */
	for (uint64_t back = 0; back <= (key.interrupted ? 4 : 0) && !found; back += 2) {
		struct bytes code = code_from(region, key.pc - back);
		uint8_t padded[16] = { 0 }; /* An image's last zeros are left out. */

		if (code.size)
			memcpy(padded, code.data, MIN(code.size, sizeof(padded)));
		if (back < 4 || padded[3] != 0xdf)
			found = sigreturn_at(machine, (struct bytes){ padded, sizeof(padded) });
	}
	return found;
}

static uint64_t function_of(struct site *site)
{
	if (!site->has_function && site->region->code)
		site->function = code_function_start(site->region->code, site->query.vaddr,
						     site->query.mode);
	site->has_function = true;
	return site->function;
}

static bool is_entry(struct site *site)
{
	const struct elf_file *file = module_file(site->region->code->module);
	uint64_t entry = code_address(file->machine, file->entry);

	if (!site->region->has_entry || !entry || site->query.vaddr - entry >= START_UP_SIZE)
		return false;
	if (site->region->is_loader || !function_of(site))
		return !site->query.interrupted;
	return site->function == entry;
}

static void describe(struct site *site, unsigned machine, struct site_key key)
{
	const struct region *region = site->region;
	const struct elf_file *binary = region->code ? region->code->module->files.binary : NULL;
	uint64_t vaddr = key.pc - region->bias;

	site->query = (struct query){ lookup_address(vaddr, !key.interrupted), key.mode,
				      key.interrupted, key.flags };
	site->sigreturn = find_sigreturn(region, machine, key);
	site->call = CALL_INDIRECT;
	if (binary && !key.interrupted)
		site->call = elf_call_before(binary, vaddr | (key.mode == MODE_THUMB),
					     &site->call_target);
	site->is_entry = region->code && is_entry(site);
}

struct site *site_at(struct unwinder *unwinder, unsigned machine, struct site_key key)
{
	const struct region *region = unwinder->region_at(unwinder->arg, key.pc - !key.interrupted);

	/* A handler returns to the first byte of qemu's page of trampolines. */
	if (!region)
		region = unwinder->region_at(unwinder->arg, key.pc);
	if (!region)
		return NULL;
	key.pc += region->first->bias - region->bias;
	region = region->first;

	union map_value *slot = map_slot(&unwinder->sites, key.pc,
					 (uint64_t)region->id << 16 | (uint64_t)key.flags << 8 |
						 (uint64_t)key.mode << 1 | key.interrupted);

	if (!slot->pointer) {
		struct site *site = pool_allocate(&unwinder->pool, sizeof(*site));

		slot->pointer = site;
		site->region = region;
		site->pc = key.pc;
		describe(site, machine, key);
		if (region->code && !region->code->met)
			*PUSH(unwinder->codes) = region->code;
		if (region->code)
			region->code->met = true;
	}
	return slot->pointer;
}

static void add_answer(struct unwinder *unwinder, struct site *site, unsigned number,
		       enum method method, unwind_method *ask)
{
	struct frame_rule rule = { 0 };

	site->answers[number].finding = ask(site->region->code, &site->query, &rule);
	site->answers[number].method = method;
	site->answers[number].rule = pool_intern_bytes(&unwinder->pool, &rule, sizeof(rule));
}

static bool rules_agree(const struct frame_rule *a, const struct frame_rule *b)
{
	const struct register_rule *x = &a->registers[ARM_LR], *y = &b->registers[ARM_LR];

	/* One may go by sp and the other by a frame pointer, and both be right. */
	return x->place == y->place && x->value == y->value &&
	       (a->cfa_register != b->cfa_register || a->cfa_offset == b->cfa_offset);
}

/* Tables are exact at calls, but not at every instruction: clang leaves ARM epilogues out, and
 * hand-written code often has only a sketch. So at an interrupted pc the code itself comes first.
 */
static void ask_interrupted(struct unwinder *unwinder, struct site *site)
{
	add_answer(unwinder, site, 0, METHOD_KNOWN_CODE, method_stub);
	if (site->answers[0].finding)
		return;
	add_answer(unwinder, site, 1, METHOD_ANALYSIS, method_analysis);
	add_answer(unwinder, site, 2, METHOD_CFI, method_cfi);
	if (site->answers[1].finding && site->answers[2].finding &&
	    rules_agree(site->answers[1].rule, site->answers[2].rule))
		site->answers[1].method = METHOD_CFI;
}

bool site_ask(struct unwinder *unwinder, unsigned machine, struct site *site, unsigned number)
{
	static unwind_method *const at_calls[] = { [METHOD_CFI] = method_cfi,
						   [METHOD_EXIDX] = method_exidx,
						   [METHOD_ANALYSIS] = method_analysis };

	if (number >= COUNT_OF(site->answers))
		return false;
	if (number < site->asked)
		return true;
	site->asked = COUNT_OF(site->answers);
	if (site->region->is_vectors && site->query.vaddr + site->region->bias >= VECTORS_LEAVES) {
		struct frame_rule leaf = rule_of_leaf(machine);

		site->answers[0].finding = FINDING_RULE;
		site->answers[0].method = METHOD_KNOWN_CODE;
		site->answers[0].rule = pool_intern_bytes(&unwinder->pool, &leaf, sizeof(leaf));
	} else if (site->region->code && site->query.interrupted) {
		ask_interrupted(unwinder, site);
	} else if (site->region->code) {
		add_answer(unwinder, site, number, (enum method)number, at_calls[number]);
		site->asked = (uint8_t)(number + 1);
	}
	return true;
}

static bool reaches(struct code *code, uint64_t target, struct site *callee)
{
	if (code != callee->region->code)
		return code_reaches(code, target, CODE_ELSEWHERE);
	return !function_of(callee) || code_reaches(code, target, callee->function);
}

/* Any of the modules that export `name` may be the one that the loader chose. */
static bool import_reaches(struct unwinder *unwinder, const char *name, struct site *callee)
{
	address_list targets = { 0 };
	bool found = !callee->region->code || !callee->region->code->module->files.binary,
	     seen = false;

	EACH (code, unwinder->codes) {
		targets.count = 0;
		found = found || !module_exports((*code)->module, name, &targets);
		seen |= targets.count != 0;
		EACH (target, targets)
			found = found || reaches(*code, *target, callee);
	}
	RELEASE(targets);
	return found || !seen;
}

bool site_calls(struct unwinder *unwinder, const struct site *caller, struct site *callee)
{
	struct code *code = caller->region->code;
	const char *name;
	uint64_t start;

	if (caller->call != CALL_DIRECT)
		return caller->call == CALL_INDIRECT;

	union map_value *known = map_slot(&unwinder->calls, (uintptr_t)caller, (uintptr_t)callee);

	if (known->number)
		return known->number == 2;

	/* On its way to the import, the call passes through the PLT and the loader's lazy binder.
	 */
	bool by_import =
		code != callee->region->code && !callee->region->is_loader &&
		module_plt_stub(code->module, caller->call_target & ~1ull, &start, &name) && name;
	bool calls = by_import ? import_reaches(unwinder, name, callee)
			       : reaches(code, caller->call_target, callee);

	known->number = calls ? 2 : 1;
	return calls;
}
