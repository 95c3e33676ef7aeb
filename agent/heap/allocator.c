#include "heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

#include "core/text.h"
#include "heap/imports.h"

#define TEXT(symbol) #symbol
#define NAME(id, symbol) TEXT(symbol) "\0"
/* All of the allocator's functions pass words in the same registers. */
#define AS_CALL(function) ((call_function *)(void (*)(void))(function))
#define AS_MEASURE(function) ((size_t(*)(void *))(void (*)(void))(function))

#ifndef HEAP_SHARED
/* Before glibc 2.34, dlsym needs -ldl. A program linked without that gets libc's allocator. */
#pragma weak dlsym
#endif

call_function *allocator_functions[CALLS];
size_t (*allocator_usable_size)(void *);

/* The mapping calls are numbered on from the allocator's. */
static const char *name_of(unsigned id)
{
	const char *name = C_CALLS(NAME) CXX_CALLS(NAME) MAPPING_CALLS(NAME);

	for (unsigned left = id; left; left--)
		name += text_length(name) + 1;
	return name;
}

static uintptr_t plain_reallocarray(uintptr_t block, uintptr_t count, uintptr_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return allocator_functions[CALL_REALLOC](block, size, 0);
	errno = ENOMEM;
	return 0;
}

static uintptr_t plain_posix_memalign(uintptr_t result, uintptr_t alignment, uintptr_t size)
{
	if (alignment < sizeof(void *) || alignment & (alignment - 1))
		return EINVAL;

	uintptr_t block = allocator_functions[CALL_MEMALIGN](alignment, size, 0);

	if (block)
		*(uintptr_t *)result = block;
	return block ? 0 : ENOMEM;
}

static uintptr_t plain_valloc(uintptr_t size)
{
	return allocator_functions[CALL_MEMALIGN](getauxval(AT_PAGESZ), size, 0);
}

static uintptr_t plain_pvalloc(uintptr_t size)
{
	uintptr_t rounded = size + -size % getauxval(AT_PAGESZ);

	return plain_valloc(rounded < size ? size : rounded);
}

/* The program must not find our failures in dlerror. glibc frees the text at a second call. */
static void *look_up(void *scope, const char *name)
{
	void *found = dlsym(scope, name);
	char *(*error)(void) = found ? NULL : dlsym(RTLD_DEFAULT, "dlerror");

	if (error && !dlsym(scope, name) && error())
		error();
	return found;
}

/* A program can have both a linked and a preloaded agent, and the linked one must not take the
 * other for the allocator. The preloaded one defines this function. If `*found` is one of its
 * wrappers, it is replaced by the next function of that name. */
__attribute__((weak, visibility("default"))) void crossprof_look_behind(const char *name,
									void **found);

#ifdef HEAP_SHARED

static bool has_loader(void)
{
	return true;
}

static void find_in_libc(void)
{
}

static void find_in_program(void)
{
}

static void *look_up_next(const char *name)
{
	return look_up(RTLD_NEXT, name);
}

/* In entry.S, around the public names. */
extern const char entry_first[] __attribute__((visibility("hidden"))),
	entry_end[] __attribute__((visibility("hidden")));

void crossprof_look_behind(const char *name, void **found)
{
	if ((uintptr_t)*found >= (uintptr_t)entry_first && (uintptr_t)*found < (uintptr_t)entry_end)
		*found = look_up_next(name);
}

bool allocator_is_in_program(void)
{
	return false;
}

#else

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

/* libc's internal names for its allocator. For musl, the build gives aligned_alloc such a name. */
call_function libc_malloc __asm__("__libc_malloc"), libc_calloc __asm__("__libc_calloc"),
	libc_realloc __asm__("__libc_realloc"), libc_free __asm__("__libc_free"),
	libc_memalign __asm__("__libc_memalign");

#define DECLARE_RENAMED(id, symbol) __attribute__((weak)) call_function crossprof_next_##symbol;
#define TAKE_RENAMED(id, symbol) allocator_functions[CALL_##id] = crossprof_next_##symbol;

/* A weak reference to malloc would take nothing from an archive, so the linker script stands in
 * for a missing one. */
call_function crossprof_next_malloc;
OTHER_C_CALLS(DECLARE_RENAMED)

/* Only a static libc has this name. */
__attribute__((weak)) call_function libc_usable_size __asm__("__malloc_usable_size");

bool allocator_is_in_program(void)
{
	return crossprof_next_free;
}

static void find_in_program(void)
{
	C_CALLS(TAKE_RENAMED)
	allocator_usable_size = AS_MEASURE(allocator_functions[CALL_USABLE_SIZE]);
}

static void *look_up_next(const char *name)
{
	void *found = look_up(RTLD_NEXT, name);

	if (crossprof_look_behind)
		crossprof_look_behind(name, &found);
	return found;
}

static bool has_loader(void)
{
	const ElfW(Phdr) *segments = (const void *)((const char *)&own_header + own_header.e_phoff);
	bool found = getauxval(AT_BASE);

	for (size_t i = 0; i < own_header.e_phnum; i++)
		found |= segments[i].p_type == PT_INTERP;
	return found && dlsym;
}

static void find_in_libc(void)
{
	allocator_functions[CALL_MALLOC] = libc_malloc;
	allocator_functions[CALL_CALLOC] = libc_calloc;
	allocator_functions[CALL_REALLOC] = libc_realloc;
	allocator_functions[CALL_MEMALIGN] = libc_memalign;
	allocator_functions[CALL_FREE] = libc_free;
	allocator_functions[CALL_USABLE_SIZE] = libc_usable_size;
	if (!libc_usable_size)
		allocator_functions[CALL_USABLE_SIZE] =
			imports_definition((uintptr_t)libc_malloc, name_of(CALL_USABLE_SIZE));
	allocator_usable_size = AS_MEASURE(allocator_functions[CALL_USABLE_SIZE]);
}

#endif

static void offer(enum call_id id, call_function *function)
{
	if (!allocator_functions[id])
		allocator_functions[id] = function;
}

void allocator_find_functions(void)
{
	if (allocator_is_in_program()) {
		find_in_program();
	} else if (has_loader()) {
		/* Backward, so that free is known by the time that anything is allocated. */
		for (unsigned id = CALL_FREE + 1; id--;)
			allocator_functions[id] = look_up_next(name_of(id));
		allocator_usable_size = AS_MEASURE(allocator_functions[CALL_USABLE_SIZE]);
	} else {
		find_in_libc();
	}
	offer(CALL_REALLOCARRAY, plain_reallocarray);
	offer(CALL_ALIGNED_ALLOC, allocator_functions[CALL_MEMALIGN]);
	offer(CALL_POSIX_MEMALIGN, plain_posix_memalign);
	offer(CALL_VALLOC, AS_CALL(plain_valloc));
	offer(CALL_PVALLOC, AS_CALL(plain_pvalloc));
}

void *allocator_global(const char *name)
{
	return has_loader() ? look_up(RTLD_DEFAULT, name) : NULL;
}

void *allocator_next(const char *name)
{
	return has_loader() ? look_up_next(name) : NULL;
}

#if defined(HEAP_SHARED) || defined(__GLIBC__)

mapping_function *allocator_next_mapper(enum mapping_id id)
{
	return allocator_next(name_of(CALLS + id));
}

#else

/* musl's functions do more than call the kernel, so a static program needs them too. */
mapping_function libc_mmap __asm__("__mmap"), libc_mremap __asm__("__mremap"),
	libc_munmap __asm__("__munmap");

mapping_function *allocator_next_mapper(enum mapping_id id)
{
	if (has_loader())
		return look_up_next(name_of(CALLS + (id == MAPPING_MMAP64 ? MAPPING_MMAP : id)));
	return id == MAPPING_MUNMAP ? libc_munmap : id == MAPPING_MREMAP ? libc_mremap : libc_mmap;
}

#endif

call_function *allocator_dlopen(void)
{
	static _Atomic(call_function *) found;

	if (!found)
		found = look_up(RTLD_NEXT, "dlopen");
	return found;
}

bool allocator_has_profiler(void)
{
	return has_loader() && look_up(RTLD_NEXT, "HeapProfilerStart");
}

static bool direct_operators;

bool allocator_gets_operators_directly(void)
{
	return direct_operators;
}

void allocator_find_operators(void)
{
	for (unsigned id = CALL_NEW; id < CALLS && has_loader(); id++) {
		allocator_functions[id] = look_up_next(name_of(id));
		if (!allocator_functions[CALL_NEW])
			return;
	}
	direct_operators = has_loader() && look_up(RTLD_DEFAULT, name_of(CALL_NEW)) ==
						   look_up(RTLD_NEXT, name_of(CALL_NEW));
}

/* dlopen is looked up by name, since a static program that refers to it gets a link warning. */
call_function *allocator_local_operator(enum call_id id, uintptr_t caller)
{
	int (*describe)(uintptr_t, Dl_info *) = has_loader() ? dlsym(RTLD_DEFAULT, "dladdr") : NULL;
	void *(*open)(const char *, int) = describe ? dlsym(RTLD_DEFAULT, "dlopen") : NULL;
	Dl_info info;
	void *scope = open && describe(caller, &info)
			      ? open(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
			      : NULL;

	return scope ? look_up(scope, name_of(id)) : NULL;
}
