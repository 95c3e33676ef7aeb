#include "unwind/site.h"

#include <string.h>

/* Start-up code is this short. The loader's has several names, and old glibc's has no size. */
#define START_UP_SIZE 96

static struct bytes code_from(const struct region *region, uint64_t pc)
{
	uint64_t offset = pc - region->start;

	if (offset < region->image.size)
		return (struct bytes){ region->image.data + offset,
				       region->image.size - (size_t)offset };
	if (!region->code || !module_binary(region->code->module))
		return (struct bytes){ 0 };
	return elf_cursor_at(module_binary(region->code->module), pc - region->bias).bytes;
}

static const struct sigreturn *sigreturn_from(const struct region *region, const struct arch *arch,
					      uint64_t pc)
{
	struct bytes code = code_from(region, pc);
	uint8_t padded[16] = { 0 }; /* An image's last zeros are left out. */

	if (code.size)
		memcpy(padded, code.data, MIN(code.size, sizeof(padded)));
	return sigreturn_at(arch, (struct bytes){ padded, sizeof(padded) });
}

static const struct sigreturn *find_sigreturn(const struct region *region, const struct arch *arch,
					      struct site_key key)
{
	const struct sigreturn *found = sigreturn_from(region, arch, key.pc);

	/* An interrupted pc may be at the second instruction. */
	for (const struct sigreturn *each = arch->sigreturns;
	     !found && key.interrupted && each && each->size; each++)
		if (sigreturn_from(region, arch, key.pc - each->first_size) == each)
			found = each;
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
	uint64_t entry = code_address(file->arch, file->entry);

	if (!site->region->has_entry || !entry || site->query.vaddr - entry >= START_UP_SIZE)
		return false;
	if (site->region->is_loader || !function_of(site))
		return !site->query.interrupted;
	return site->function == entry;
}

static void describe(struct site *site, const struct arch *arch, struct site_key key)
{
	const struct region *region = site->region;
	const struct elf_file *binary = region->code ? module_binary(region->code->module) : NULL;
	uint64_t vaddr = key.pc - region->bias;

	site->query = (struct query){ lookup_address(vaddr, !key.interrupted), key.mode,
				      key.interrupted, key.flags };
	site->sigreturn = find_sigreturn(region, arch, key);
	site->call = CALL_INDIRECT;
	if (binary && !key.interrupted)
		site->call = elf_call_before(binary, vaddr | (key.mode == MODE_THUMB),
					     &site->call_target);
	site->is_entry = region->code && is_entry(site);
}

struct site *site_at(struct unwinder *unwinder, const struct arch *arch, struct site_key key)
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
		describe(site, arch, key);
		if (region->code && !region->code->met)
			*PUSH(unwinder->codes) = region->code;
		if (region->code)
			region->code->met = true;
	}
	return slot->pointer;
}

static void add_answer(struct unwinder *unwinder, struct site *site, enum method method,
		       enum finding finding, const struct frame_rule *rule)
{
	site->answers[site->asked++] =
		(struct site_answer){ finding, method,
				      pool_intern_bytes(&unwinder->pool, rule, sizeof(*rule)) };
}

static bool rules_agree(const struct frame_rule *a, const struct frame_rule *b)
{
	const struct register_rule *x = &a->registers[a->return_register],
				   *y = &b->registers[a->return_register];

	/* One may go by sp and the other by a frame pointer, and both be right. */
	return x->place == y->place && x->value == y->value &&
	       (a->cfa_register != b->cfa_register || a->cfa_offset == b->cfa_offset);
}

/* Where analysis only confirms a table, the table gets the credit. */
static enum method credit(struct site *site, enum method method, const struct frame_rule *rule)
{
	struct frame_rule by_table = { 0 };

	return method == METHOD_ANALYSIS && site->query.interrupted &&
			       method_cfi(site->region->code, &site->query, &by_table) &&
			       rules_agree(rule, &by_table)
		       ? METHOD_CFI
		       : method;
}

bool site_ask(struct unwinder *unwinder, const struct arch *arch, struct site *site,
	      unsigned number)
{
	const struct region *region = site->region;

	if (number < site->asked)
		return true;
	if (number >= ARCH_METHODS ||
	    (number && site->answers[number - 1].method == METHOD_KNOWN_CODE &&
	     site->answers[number - 1].finding))
		return false;

	const struct listed_method *listed =
		&(site->query.interrupted ? arch->when_interrupted : arch->at_calls)[number];
	struct frame_rule rule = { 0 };

	if (region->is_vectors && arch->vectors_rule &&
	    arch->vectors_rule(site->query.vaddr + region->bias, &rule)) {
		add_answer(unwinder, site, METHOD_KNOWN_CODE, FINDING_RULE, &rule);
		return true;
	}
	if (!region->code || !listed->ask)
		return false;

	enum finding finding = listed->ask(region->code, &site->query, &rule);

	add_answer(unwinder, site, credit(site, listed->method, &rule), finding, &rule);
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
	bool found = !callee->region->code || !module_binary(callee->region->code->module),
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
	bool by_import = code != callee->region->code && !callee->region->is_loader &&
			 module_plt_stub(code->module,
					 code_address(module_binary(code->module)->arch,
						      caller->call_target),
					 &start, &name) &&
			 name;
	bool calls = by_import ? import_reaches(unwinder, name, callee)
			       : reaches(code, caller->call_target, callee);

	known->number = calls ? 2 : 1;
	return calls;
}
