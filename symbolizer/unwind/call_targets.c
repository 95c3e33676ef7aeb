#include "unwind/call_targets.h"

#include <string.h>

#include "analysis/instruction_set.h"
#include "base/text.h"
#include "dwarf/call_sites.h"

static const struct place not_known = { PLACE_NOT_KNOWN, NULL, 0, 0 };
static const struct place of_callee = { PLACE_OF_CALLEE, NULL, 0, 0 };

static const struct elf_file *binary_of(const struct region *region)
{
	return region->code ? module_binary(region->code->module) : NULL;
}

static struct place function_at(const struct region *region, uint64_t entry,
				struct address_info *callee)
{
	const struct arch *arch = binary_of(region)->arch;
	const bool beside_callee = callee && callee->region->code == region->code;

	/* The callee may be any function of its module then. */
	if (beside_callee && !address_function(callee))
		return not_known;
	if (beside_callee && code_address(arch, entry) == callee->function)
		return of_callee;

	const uint64_t start =
		code_function_start(region->code, code_address(arch, entry), mode_of(arch, entry));

	if (beside_callee && start == callee->function)
		return of_callee;
	return start ? (struct place){ PLACE_OF_FUNCTION, region, start, entry } : not_known;
}

/* Whether the callee may be a part of the lazy binding that comes before an import's first run. */
static bool may_be_binding(const struct region *region, const struct address_info *callee)
{
	const struct elf_file *binary = binary_of(region);

	if (callee->region->code != region->code || !callee->query.interrupted)
		return callee->region->is_loader;
	EACH (section, binary->sections)
		if (callee->query.vaddr - section->vaddr < section->size &&
		    section->flags & SHF_EXECINSTR)
			return starts_with(section->name, ".plt");
	return true;
}

static bool is_exported(const struct address_info *callee)
{
	struct module *module = callee->region->code->module;
	const struct symbol *symbol = symbols_starting_at(module_symbols(module), callee->function);
	address_list versions = { 0 };

	if (symbol) {
		char *name = string_format("%.*s", (int)strcspn(symbol->name, "@"), symbol->name);

		module_exports(module, name, &versions);
		free(name);
	}

	const bool found = versions.count;

	RELEASE(versions);
	return found;
}

/* Whether the loader may have chosen another module's function of this name, with other tail calls.
 * One that is not known can have led to the callee only if that is exported. */
static bool may_be_replaced(const char *name, struct destination to)
{
	const enum rivalry rivalry =
		to.space->has_rival(to.space->arg, to.callee->region->code->module, name);

	return rivalry == RIVAL_FOUND || (rivalry == RIVAL_POSSIBLE && is_exported(to.callee));
}

/* Stores the function that the callee's module exports as `name`. Returns false if it has none. */
static bool find_export(const char *name, struct destination to, struct place *place)
{
	struct address_info *callee = to.callee;
	address_list versions = { 0 };
	const bool is_ifunc = !module_exports(callee->region->code->module, name, &versions);
	const bool found = is_ifunc || versions.count;

	*place = not_known;
	EACH (version, versions) {
		const struct place each = function_at(callee->region, *version, callee);

		if (each.kind == PLACE_OF_CALLEE || each.kind == PLACE_NOT_KNOWN) {
			*place = each;
			break;
		}
		if (version > versions.at && each.start != place->start)
			place->kind = PLACE_OF_IMPORT;
		else if (version == versions.at)
			*place = each;
	}
	if (place->kind == PLACE_OF_FUNCTION && may_be_replaced(name, to))
		place->kind = PLACE_OF_IMPORT;
	RELEASE(versions);
	return found;
}

static const struct symbol *global_named(struct module *module, const char *name)
{
	EACH (symbol, module_symbols(module)->list)
		if (!symbol->file && strcmp(symbol->name, name) == 0)
			return symbol;
	return NULL;
}

static struct place import_at(const struct region *region, uint64_t stub, uint64_t entry,
			      const char *name, struct destination to)
{
	const struct place import = { PLACE_OF_IMPORT, region, stub, entry };
	struct place exported;

	if (!to.callee ||
	    (to.callee->region->code == region->code && address_function(to.callee) == stub))
		return of_callee;
	if (!name || !binary_of(to.callee->region))
		return not_known;
	if (find_export(name, to, &exported))
		return exported.kind == PLACE_OF_IMPORT ? import : exported;

	/* A stub for one of the module's own functions leads straight to what its ifunc chose. */
	const bool is_own =
		to.callee->region->code == region->code && global_named(region->code->module, name);

	return is_own || may_be_binding(region, to.callee) ? not_known : import;
}

/* `named` is what DWARF says is called, with its start in the module's own addresses. */
static struct place named_function(const struct region *region, const struct source_frame *named,
				   struct destination to)
{
	struct module *module = region->code->module;
	struct place exported;

	if (!named->start && to.callee && binary_of(to.callee->region) &&
	    find_export(named->name, to, &exported))
		return exported.kind == PLACE_OF_IMPORT ? not_known : exported;

	const struct symbol *symbol =
		named->start ? symbols_starting_at(module_symbols(module), named->start)
			     : global_named(module, named->name);

	return symbol && !symbol->is_ifunc
		       ? function_at(region, symbol->start | symbol->thumb, to.callee)
		       : not_known;
}

static struct source_frame callee_of_site(const struct region *region, uint64_t after)
{
	const struct arch *arch = binary_of(region)->arch;
	struct call_sites sites = { 0 };
	uint64_t shift;
	struct debug_info *dwarf = module_debug_info(region->code->module, &shift);
	const uint64_t end = code_address(arch, after) + shift;
	const struct call_site *site = dwarf && call_sites_of(dwarf, end - 1, 0, &sites)
					       ? call_sites_before(&sites, arch, end)
					       : NULL;
	struct source_frame named = site ? site->callee : (struct source_frame){ 0 };

	RELEASE(sites.list);
	named.start -= named.start ? shift : 0;
	return named;
}

/* Calls through a register or the GOT have known targets with -mlong-calls and -fno-plt. */
static struct place by_call_site(const struct region *region, uint64_t after, struct destination to)
{
	struct code *code = region->code;
	union map_value *number = map_slot(&code->callee_at, after, 0);

	if (!number->number) {
		*PUSH(code->callees) = callee_of_site(region, after);
		number->number = code->callees.count;
	}

	const struct source_frame named = code->callees.at[number->number - 1];

	return named.name ? named_function(region, &named, to) : not_known;
}

struct place place_of_target(const struct region *region, struct code_exit jump,
			     struct destination to)
{
	const char *name;
	const struct instruction_set *isa = binary_of(region)->arch->instruction_set;
	uint64_t stub;

	if (jump.target && isa && isa->veneer_target)
		jump.target = isa->veneer_target(binary_of(region), jump.target) ?: jump.target;
	if (!jump.target)
		return by_call_site(region, jump.after, to);
	if (module_plt_stub(region->code->module,
			    code_address(binary_of(region)->arch, jump.target), &stub, &name))
		return import_at(region, stub, jump.target, name, to);
	return function_at(region, jump.target, to.callee);
}
