#include "profile/allocators.h"

#include <string.h>

#include "base/text.h"

static const char *const functions[] = {
	"malloc",
	"calloc",
	"realloc",
	"reallocarray",
	"memalign",
	"posix_memalign",
	"aligned_alloc",
	"valloc",
	"pvalloc",
	"mallocx",
	"rallocx",
	"xallocx",
	"operator new",
	"operator new[]",
	"std::allocator::allocate",
	"std::allocator_traits::allocate",
	"std::__new_allocator::allocate",
	"__gnu_cxx::new_allocator::allocate",
	"__gnu_cxx::__alloc_traits::allocate",
	"std::__1::allocator::allocate",
	"std::__1::allocator_traits::allocate",
	"std::__1::__libcpp_allocate",
	"std::__1::__libcpp_operator_new",
	"new",
	"newarray",
	"new_nothrow",
	"newarray_nothrow",
};

/* The prefixes that allocators and the linker's --wrap give those functions. */
static const char *const prefixes[] = { "__libc_", "__GI___libc_", "__wrap_",  "tc_",
					"je_",     "_rjem_",       "_rjem_je_" };

/* A jemalloc that is linked into the program records its own frames, inlined ones included. */
static const char *const jemalloc_internals[] = {
	"malloc_default",   "imalloc",        "imalloc_body",        "imalloc_fastpath",
	"do_rallocx",       "irallocx_prof",  "ixallocx_prof",       "prof_alloc_prep",
	"prof_tctx_create", "prof_backtrace", "prof_backtrace_impl", "newImpl",
	"fallback_impl",    "fallbackNewImpl"
};

static const char *const releasers[] = {
	"free",
	"cfree",
	"operator delete",
	"operator delete[]",
	"std::allocator::deallocate",
	"std::allocator_traits::deallocate",
	"std::__new_allocator::deallocate",
	"__gnu_cxx::new_allocator::deallocate",
	"__gnu_cxx::__alloc_traits::deallocate",
	"std::__1::allocator::deallocate",
	"std::__1::allocator_traits::deallocate",
	"std::__1::__libcpp_deallocate",
	"std::__1::__libcpp_operator_delete",
};

static const char *const libraries[] = { "libtcmalloc", "libjemalloc", "libheapprofiler" };

/* Whether `name` is `plain`, ignoring template arguments, parameters and any @library. */
static bool is_called(const char *name, const char *plain)
{
	for (unsigned depth = 0; *name && (depth || !strchr("(@", *name)); name++) {
		if (*name == '<' || *name == '>')
			depth += *name == '<' ? 1 : (unsigned)-1;
		else if (!depth && *name != *plain++)
			return false;
	}
	return !*plain;
}

bool is_deallocator(const char *function)
{
	for (size_t i = 0; i < COUNT_OF(releasers); i++)
		if (is_called(function, releasers[i]))
			return true;
	return false;
}

bool is_allocator(const char *function, const char *module)
{
	size_t prefix = 0;

	for (size_t i = 0; module && i < COUNT_OF(libraries); i++)
		if (starts_with(path_name(module), libraries[i]))
			return true;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(function, prefixes[i]))
			prefix = strlen(prefixes[i]);
	/* With no prefix, `new` is a function of the program's. */
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (is_called(function + prefix, functions[i]) &&
		    (prefix || !starts_with(functions[i], "new")))
			return true;
	for (size_t i = 0; i < COUNT_OF(jemalloc_internals); i++)
		if (is_called(function + prefix, jemalloc_internals[i]))
			return true;
	return starts_with(function, "tcmalloc::");
}
