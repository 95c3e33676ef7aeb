#include "heap/bypass.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "heap/allocator.h"
#include "heap/guard.h"
#include "heap/imports.h"

static atomic_bool deep_binding;

call_function *bypass_note_dlopen(uintptr_t flags)
{
#ifdef RTLD_DEEPBIND
	if (flags & RTLD_DEEPBIND) {
		deep_binding = true;
		guard_stop_taking(
			"a library that is loaded with RTLD_DEEPBIND could not free them");
	}
#endif
	(void)flags;
	return allocator_dlopen();
}

static bool binds_directly(const struct imports *imports, const char *name, enum call_id id)
{
	void *const *slot = imports_find(imports, name);

	return slot && *slot == (void *)allocator_functions[id];
}

static bool passes_us_by(const struct imports *imports)
{
	return binds_directly(imports, "free", CALL_FREE) ||
	       binds_directly(imports, "malloc", CALL_MALLOC) ||
	       binds_directly(imports, "calloc", CALL_CALLOC) ||
	       binds_directly(imports, "realloc", CALL_REALLOC);
}

void bypass_search(void)
{
	if (imports_any_other((uintptr_t)allocator_functions[CALL_MALLOC], passes_us_by))
		deep_binding = true;
}

bool bypass_has_deep_binding(void)
{
	return deep_binding;
}
