#include "references/ifuncs.h"

#include <string.h>

#include "references/references.h"

static int by_address(const void *left, const void *right)
{
	const struct ifunc_target *a = left, *b = right;

	return a->vaddr != b->vaddr ? COMPARE(a->vaddr, b->vaddr) : strcmp(a->name, b->name);
}

void ifuncs_list_targets(struct code *code, ifunc_target_list *targets)
{
	const struct arch *arch = module_binary(code->module)->arch;

	EACH (symbol, module_symbols(code->module)->list) {
		struct references found = { 0 };

		if (!symbol->is_ifunc)
			continue;
		arch->list_references(code, symbol->start, &found);
		EACH (address, found.computed)
			*PUSH(*targets) =
				(struct ifunc_target){ code_address(arch, *address), symbol->name };
		references_deinit(&found);
	}
	SORT(*targets, by_address);
}
