#include "resolve/callees.h"

#include "dwarf/call_sites.h"
#include "elf/stubs.h"
#include "module/demangle.h"

/* The name of the PLT stub that was called, or null. */
static const char *import_called(const struct placed_frame *caller)
{
	const struct elf_file *binary = module_binary(caller->module);
	const char *name = NULL;
	uint64_t target, start;

	if (binary &&
	    elf_call_before(binary, caller->vaddr | caller->thumb, &target) == CALL_DIRECT)
		module_plt_stub(caller->module, code_address(binary->arch, target), &start, &name);
	return name;
}

/* `calling` is null unless the code is folded. */
static bool list_calls(struct debug_info *dwarf, uint64_t vaddr, const struct claimant *calling,
		       struct pool *pool, struct call_sites *sites)
{
	if (calling && calling->sharer == NO_SHARER)
		return call_sites_of_twin(dwarf, vaddr, demangle_bare(calling->name, pool), sites);
	return call_sites_of(dwarf, vaddr, calling ? calling->sharer : 0, sites);
}

static const struct claimant *by_call_site(const struct placed_frame *callee,
					   const struct placed_frame *caller,
					   const struct claimant *calling, struct pool *pool)
{
	uint64_t shift;
	struct debug_info *dwarf = module_debug_info(caller->module, &shift);
	const uint64_t vaddr = caller->vaddr + shift;
	struct call_sites sites;

	if (!dwarf || !list_calls(dwarf, vaddr - 1, calling, pool, &sites))
		return NULL;

	const struct call_site *site =
		call_sites_before(&sites, module_file(caller->module)->arch, vaddr);
	const struct claimant *chosen =
		site ? claimants_called(&callee->holder->claimants, &site->callee, pool) : NULL;

	RELEASE(sites.list);
	return chosen;
}

/* A caller that is folded too has calls of its own for each function that it may be. */
static const struct claimant *by_dwarf(const struct placed_frame *callee,
				       const struct placed_frame *caller, struct pool *pool)
{
	const struct claimant *agreed = NULL;

	if (!caller->holder || caller->holder->claimants.count == 1)
		return by_call_site(callee, caller, NULL, pool);
	if (caller->chosen)
		return by_call_site(callee, caller, caller->chosen, pool);
	EACH (claimant, caller->holder->claimants) {
		const struct claimant *chosen = by_call_site(callee, caller, claimant, pool);

		if (!chosen || (agreed && chosen != agreed))
			return NULL;
		agreed = chosen;
	}
	return agreed;
}

const struct claimant *callees_choose(const struct placed_frame *callee,
				      const struct placed_frame *caller, struct pool *pool)
{
	const struct source_frame import = { .name = import_called(caller) };
	const struct claimant *chosen =
		import.name ? claimants_called(&callee->holder->claimants, &import, pool)
			    : by_dwarf(callee, caller, pool);
	const bool is_static = chosen && (!chosen->symbol || chosen->symbol->binding == STB_LOCAL);

	return is_static && (import.name || caller->module != callee->module) ? NULL : chosen;
}
