#include "unwind/address_info.h"

#include <string.h>

#include "unwind/frames.h"

/* The most bytes of start-up code after an entry point. Symbols cannot tell: the loader's start-up
 * code has several names, and old glibc's has no size. */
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
	uint8_t padded[16] = { 0 }; /* An image is recorded without its trailing zeros. */

	if (code.size)
		memcpy(padded, code.data, MIN(code.size, sizeof(padded)));
	return sigreturn_at(arch, (struct bytes){ padded, sizeof(padded) });
}

static const struct sigreturn *find_sigreturn(const struct region *region, const struct arch *arch,
					      struct address_key key)
{
	const struct sigreturn *found = sigreturn_from(region, arch, key.pc);

	/* An interrupted pc may be at the second instruction. */
	for (const struct sigreturn *each = arch->sigreturns;
	     !found && key.interrupted && each && each->size; each++)
		if (sigreturn_from(region, arch, key.pc - each->first_size) == each)
			found = each;
	return found;
}

uint64_t address_function(struct address_info *info)
{
	if (!info->has_function && info->region->code)
		info->function = code_function_start(info->region->code, info->query.vaddr,
						     info->query.mode);
	info->has_function = true;
	return info->function;
}

static bool is_entry(struct address_info *info)
{
	const struct elf_file *file = module_file(info->region->code->module);
	uint64_t entry = code_address(file->arch, file->entry);

	if (!info->region->has_entry || !entry || info->query.vaddr - entry >= START_UP_SIZE)
		return false;
	if (info->query.vaddr == entry)
		return true;
	if (!info->query.interrupted && (info->region->is_loader || !address_function(info)))
		return true;
	return address_function(info) == entry;
}

static enum mode find_mode(const struct arch *arch, const struct address_info *info)
{
	if (info->query.mode != MODE_UNKNOWN)
		return info->query.mode;
	if (!arch->thumb_bit || info->region->is_vectors)
		return MODE_PLAIN;
	if (info->pc % 4)
		return MODE_THUMB;
	return info->region->code ? code_mode_at(info->region->code, info->query.vaddr)
				  : MODE_UNKNOWN;
}

const struct address_doubts *address_doubts(const struct arch *arch, struct address_info *info)
{
	struct address_doubts *doubts = &info->doubts;
	struct code *code = info->region->code;
	const uint64_t vaddr = info->query.vaddr;
	struct analysed found;

	if (info->has_doubts)
		return doubts;
	info->has_doubts = true;
	doubts->mode = find_mode(arch, info);
	for (const struct sigreturn *each = arch->sigreturns; each && each->size; each++)
		if (sigreturn_from(info->region, arch, info->pc - each->size) == each)
			doubts->after_sigreturn = each->size - each->first_size;
	if (!code || !module_binary(code->module))
		return doubts;
	if (arch->thumb_bit && info->query.flags == FLAGS_UNKNOWN && !info->go.role &&
	    !is_in_plt_stub(code, &info->query) &&
	    code_analyse(code, vaddr, doubts->mode, &found)) {
		doubts->needs_flags = found.needs_flags;
		memcpy(doubts->flags, found.flags, sizeof(doubts->flags));
	}
	if (arch->pending_instruction)
		doubts->pending =
			arch->pending_instruction(module_binary(code->module), vaddr, doubts->mode);
	if (arch->passed_call)
		doubts->call = arch->passed_call(code, vaddr, doubts->mode);
	if (doubts->call.size && !doubts->call.distance &&
	    (doubts->call.is_exit ||
	     code_function_start(code, vaddr, doubts->mode) !=
		     code_function_start(code, vaddr - doubts->call.size, doubts->mode)))
		doubts->after_last_call = doubts->call.size;
	return doubts;
}

static void describe(struct address_info *info, const struct arch *arch, struct address_key key)
{
	const struct region *region = info->region;
	const struct elf_file *binary = region->code ? module_binary(region->code->module) : NULL;
	uint64_t vaddr = key.pc - region->bias;

	info->query = (struct query){ lookup_address(vaddr, !key.interrupted), key.mode,
				      key.interrupted, key.flags };
	info->sigreturn = find_sigreturn(region, arch, key);
	info->call = CALL_INDIRECT;
	if (binary && !key.interrupted)
		info->call = elf_call_before(binary, vaddr | (key.mode == MODE_THUMB),
					     &info->call_target);
	if (binary)
		info->go = go_frame_at(module_go_table(region->code->module), info->query.vaddr);
	/* No call has made the return address that a goroutine begins with. */
	if (info->go.role == GO_OUTERMOST && info->call == CALL_NONE)
		info->call = CALL_INDIRECT;
	info->is_entry = info->go.role == GO_OUTERMOST || (region->code && is_entry(info));
}

void address_cache_deinit(struct address_cache *cache)
{
	map_deinit(&cache->infos);
	map_deinit(&cache->calls);
	map_deinit(&cache->tail_calls);
	map_deinit(&cache->calls_of);
	RELEASE(cache->codes);
	map_deinit(&cache->code_set);
	pool_deinit(&cache->pool);
}

struct address_info *address_info_at(struct address_cache *cache, const struct address_space *space,
				     const struct arch *arch, struct address_key key)
{
	const struct region *region = space->find(space->arg, key.pc - !key.interrupted);

	/* Under qemu, a signal handler returns to the very first byte of a mapping. */
	if (!region)
		region = space->find(space->arg, key.pc);
	if (!region)
		return NULL;
	key.pc += region->first->bias - region->bias;
	region = region->first;

	union map_value *slot = map_slot(&cache->infos, key.pc,
					 (uint64_t)region->id << 16 | (uint64_t)key.flags << 8 |
						 (uint64_t)key.mode << 1 | key.interrupted);

	if (slot->pointer)
		return slot->pointer;

	struct address_info *info = slot->pointer = pool_allocate(&cache->pool, sizeof(*info));

	info->region = region;
	info->pc = key.pc;
	info->id = (uint32_t)cache->infos.count - 1;
	describe(info, arch, key);
	if (region->code && map_add(&cache->code_set, (uintptr_t)region->code, 0))
		*PUSH(cache->codes) = region->code;
	return info;
}

static void add_answer(struct address_cache *cache, struct address_info *info, enum method method,
		       enum finding finding, const struct frame_rule *rule)
{
	info->answers[info->answer_count++] =
		(struct method_answer){ finding, method,
					pool_intern_bytes(&cache->pool, rule, sizeof(*rule)) };
}

static bool rules_agree(const struct frame_rule *a, const struct frame_rule *b)
{
	const struct register_rule *x = &a->registers[a->return_register],
				   *y = &b->registers[a->return_register];

	/* Both can be right if one counts from sp and the other from a frame pointer. */
	return x->place == y->place && x->value == y->value &&
	       (a->cfa_register != b->cfa_register || a->cfa_offset == b->cfa_offset);
}

/* Where analysis only confirms a table, the table gets the credit. */
static enum method credit(struct address_info *info, enum method method,
			  const struct frame_rule *rule)
{
	struct frame_rule by_table = { 0 };

	return method == METHOD_ANALYSIS && info->query.interrupted &&
			       method_cfi(info->region->code, &info->query, &by_table) &&
			       rules_agree(rule, &by_table)
		       ? METHOD_CFI
		       : method;
}

bool address_ask(struct address_cache *cache, const struct arch *arch, struct address_info *info,
		 unsigned index)
{
	const struct region *region = info->region;

	if (index < info->answer_count)
		return true;
	if (index >= ARCH_METHODS ||
	    (index && info->answers[index - 1].method == METHOD_KNOWN_CODE &&
	     info->answers[index - 1].finding))
		return false;

	const struct listed_method *listed =
		&(info->query.interrupted ? arch->when_interrupted : arch->at_calls)[index];
	struct frame_rule rule = { 0 };

	if (region->is_vectors && arch->vectors_rule &&
	    arch->vectors_rule(info->query.vaddr + region->bias, &rule)) {
		add_answer(cache, info, METHOD_KNOWN_CODE, FINDING_RULE, &rule);
		return true;
	}
	if (!region->code || !listed->ask)
		return false;

	enum finding finding = listed->ask(region->code, &info->query, &rule);

	add_answer(cache, info, credit(info, listed->method, &rule), finding, &rule);
	return true;
}

static bool reaches(struct code *code, uint64_t target, struct address_info *callee)
{
	if (code != callee->region->code)
		return code_reaches(code, target, CODE_ELSEWHERE);
	return !address_function(callee) || code_reaches(code, target, callee->function);
}

/* Any of the modules that export `name` may be the one that the loader chose. */
static bool import_reaches(struct address_cache *cache, const char *name,
			   struct address_info *callee)
{
	address_list targets = { 0 };
	bool found = !callee->region->code || !module_binary(callee->region->code->module),
	     seen = false;

	EACH (code, cache->codes) {
		targets.count = 0;
		found = found || !module_exports((*code)->module, name, &targets);
		seen |= targets.count != 0;
		EACH (target, targets)
			found = found || reaches(*code, *target, callee);
	}
	RELEASE(targets);
	return found || !seen;
}

bool address_calls(struct address_cache *cache, const struct address_info *caller,
		   struct address_info *callee)
{
	struct code *code = caller->region->code;
	const char *name;
	uint64_t start;

	if (caller->call != CALL_DIRECT)
		return caller->call == CALL_INDIRECT;

	bool is_new;
	union map_value *known =
		map_insert(&cache->calls, (uintptr_t)caller, (uintptr_t)callee, &is_new);

	if (!is_new)
		return known->number;

	const struct elf_file *binary = module_binary(code->module);

	/* Bytes that only look like a call seldom lead into the code. */
	if (!elf_code_span(binary, code_address(binary->arch, caller->call_target)))
		return false;

	/* A call to an import passes through the PLT, and perhaps the loader's lazy binding. */
	bool by_import =
		code != callee->region->code && !callee->region->is_loader &&
		module_plt_stub(code->module, code_address(binary->arch, caller->call_target),
				&start, &name) &&
		name;
	bool calls = by_import ? import_reaches(cache, name, callee)
			       : reaches(code, caller->call_target, callee);

	known->number = calls;
	return calls;
}

bool address_begins_process(struct address_info *info)
{
	const struct region *region = info->region;

	if (!info->knows_if_first)
		info->is_first =
			address_function(info) &&
			code_begins_process(region->code, info->function, region->has_entry);
	info->knows_if_first = true;
	return info->is_first;
}
