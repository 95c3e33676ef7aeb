#include "analysis/no_return.h"

#include <string.h>

#include "base/text.h"

static bool never_returns(const char *name)
{
	static const char *const names[] = {
		"_Exit",
		"_Unwind_Resume",
		"__assert_fail",
		"__chk_fail",
		"__cxa_bad_cast",
		"__cxa_end_cleanup",
		"__cxa_rethrow",
		"__cxa_throw",
		"__longjmp_chk",
		"__stack_chk_fail",
		"_exit",
		"abort",
		"exit",
		"longjmp",
		"pthread_exit",
		"siglongjmp",
		"_ZSt9terminatev",
		"__cxa_throw_bad_array_new_length",
	};
	const size_t length = strcspn(name, "@");

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strlen(names[i]) == length && starts_with(name, names[i]))
			return true;
	return starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

void no_return_list(struct frame_map *map, const struct symbols *symbols)
{
	import_list imports = { 0 };

	elf_list_imports(map->code.file, &imports);
	EACH (import, imports)
		if (import->name && never_returns(import->name))
			map_add(&map->no_return, import->slot, 0);
	EACH (symbol, symbols->list)
		if (symbol->is_function && never_returns(symbol->name))
			map_add(&map->no_return, symbol->start, 0);
	RELEASE(imports);
}

bool no_return_from(const struct frame_map *map, uint64_t target)
{
	const struct elf_file *file = map->code.file;
	const uint64_t start = without_mode(map->code.isa, target);
	uint64_t slot;

	return map->no_return.count &&
	       (map_find(&map->no_return, start, 0) ||
		(file->arch->plt_stub(file, start, &slot) && map_find(&map->no_return, slot, 0)));
}
