#include "heap/mapping_hooks.h"

#include <errno.h>
#include <sys/mman.h>

#include "heap/allocator.h"
#include "heap/control.h"
#include "heap/dispatch.h"
#include "heap/mappings.h"
#include "heap/sampling.h"
#include "heap/settings.h"
#include "heap/thread.h"

#define FAILED ((uintptr_t)MAP_FAILED)
#define LAST_ERRNO 4095
#define REMAP_KEEPS_OLD 4 /* MREMAP_DONTUNMAP, which older headers lack. */

#ifdef __GLIBC__
#define HAS_SHORT_OFFSETS true /* On 32-bit processors, mmap's offset is one word. */
#else
#define HAS_SHORT_OFFSETS false
#endif

static mapping_function *next_functions[MAPPING_IDS];

void mapping_hooks_find_functions(void)
{
	for (unsigned id = 0; id < MAPPING_IDS; id++)
		next_functions[id] = allocator_next_mapper(id);
}

static long map_directly(const struct call *call, uintptr_t flags, const uintptr_t rest[4])
{
	const uintptr_t *first = call->arguments;

#ifdef __NR_mmap2
	uint64_t offset = rest[1];

	/* A 64-bit argument starts in an even word. */
	if (call->id == MAPPING_MMAP64 || !HAS_SHORT_OFFSETS)
		__builtin_memcpy(&offset, rest + 2, sizeof(offset));
	if (offset % SYS_PAGE || offset / SYS_PAGE > UINT32_MAX)
		return -EINVAL;
	return sys(mmap2, first[0], first[1], first[2], flags, rest[0], offset / SYS_PAGE);
#else
	return sys(mmap, first[0], first[1], first[2], flags, rest[0], rest[1]);
#endif
}

static uintptr_t invoke(const struct call *call, uintptr_t fourth, const uintptr_t rest[4])
{
	const uintptr_t *first = call->arguments;
	long result;

	if (next_functions[call->id])
		return next_functions[call->id](first[0], first[1], first[2], fourth, rest[0],
						rest[1], rest[2], rest[3]);
	if (call->id == MAPPING_MUNMAP)
		result = sys(munmap, first[0], first[1]);
	else if (call->id == MAPPING_MREMAP)
		result = sys(mremap, first[0], first[1], first[2], (unsigned)fourth,
			     fourth & MREMAP_FIXED ? rest[0] : 0);
	else
		result = map_directly(call, fourth, rest);
	if ((uintptr_t)result < (uintptr_t)-LAST_ERRNO)
		return (uintptr_t)result;
	errno = (int)-result;
	return FAILED;
}

/* Whatever was mapped in the range before is gone. The allocator's own mappings are not counted,
 * since the blocks in them are. */
static void note_mapped(const struct call *call, uintptr_t start, size_t size, bool is_anonymous)
{
	mappings_remove(start, size, mappings_serial());
	if (is_anonymous && !this_thread.inside && !dispatch_is_in_allocator(call->lr) &&
	    sampling_takes(settings.sample_interval, size))
		mappings_add(call, start, size);
}

static bool is_counted(uintptr_t address)
{
	if (!control_enter())
		return false;

	const bool found = mappings_hold(address);

	control_leave(false);
	return found;
}

uintptr_t mapping_hooks_call(const struct call *call, uintptr_t fourth, const uintptr_t rest[4])
{
	if (!settings.counts_mappings || !control_is_profiling())
		return invoke(call, fourth, rest);

	const uintptr_t *first = call->arguments;
	const uint32_t serial = mappings_serial();
	const bool remaps = call->id == MAPPING_MREMAP, unmaps = call->id == MAPPING_MUNMAP;
	const bool is_anonymous = remaps ? is_counted(first[0]) : fourth & MAP_ANONYMOUS;
	const uintptr_t result = invoke(call, fourth, rest);

	if ((unmaps ? (int)result != 0 : result == FAILED) || !control_enter())
		return result;
	if (unmaps || (remaps && !(fourth & REMAP_KEEPS_OLD)))
		mappings_remove(first[0], first[1], serial);
	if (!unmaps)
		note_mapped(call, result, first[remaps ? 2 : 1], is_anonymous);
	control_leave(true);
	return result;
}
