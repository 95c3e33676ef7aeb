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

	for (size_t i = 0; *name && i < COUNT_OF(names); i++)
		if (name[1] == names[i][1] && starts_with(name, names[i]) &&
		    strchr("@", name[strlen(names[i])]))
			return true;
	return starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

bool no_return_from(const struct frame_map *map, uint64_t target)
{
	if (frame_map_is_of_function(map))
		return false;

	struct module *module = map->landmarks->module;
	const struct elf_file *file = map->code.file;
	const uint64_t start = without_mode(map->code.isa, target);
	const struct symbol *symbol = symbols_starting_at(module_symbols(module), start);
	uint64_t slot;

	if (symbol && symbol->is_function && never_returns(symbol->name))
		return true;

	const struct import *import =
		file->arch->plt_stub(file, start, &slot) ? module_import_at(module, slot) : NULL;

	return import && import->name && never_returns(import->name);
}
