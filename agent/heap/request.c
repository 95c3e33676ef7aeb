#include "heap/request.h"

#include <sys/auxv.h>

#include "heap/allocator.h"
#include "heap/dispatch.h"
#include "heap/guard.h"
#include "heap/settings.h"
#include "heap/speed.h"
#include "heap/thread.h"

#ifdef __GLIBC__
#define EMPTY_REALLOC_FREES true
#else
#define EMPTY_REALLOC_FREES false
#endif

/* The argument that holds the size. calloc and reallocarray have a count before it. */
static INLINE uintptr_t *size_argument(struct request *request)
{
	static const uint8_t indices[CALLS] = {
		[CALL_CALLOC] = 1,   [CALL_REALLOC] = 1,       [CALL_REALLOCARRAY] = 2,
		[CALL_MEMALIGN] = 1, [CALL_ALIGNED_ALLOC] = 1, [CALL_POSIX_MEMALIGN] = 2,
	};

	return &request->arguments[indices[request->id]];
}

/* glibc's next chunk begins inside the end of a block, and glibc's pointer to that chunk would keep
 * a leaked block alive. Padding after each block keeps the two apart. */
static size_t padded(size_t size)
{
#ifdef __GLIBC__
	if (settings.check_leaks && dispatch_lead_to_libc() && size &&
	    size + 2 * sizeof(void *) > size)
		return size + 2 * sizeof(void *);
#endif
	return size;
}

HOT bool request_measure(struct request *request)
{
	uintptr_t *size = size_argument(request);
	bool counted = request->id == CALL_CALLOC || request->id == CALL_REALLOCARRAY;

	if (request->id == CALL_REALLOC || request->id == CALL_REALLOCARRAY)
		request->old = request->arguments[0];
	if (__builtin_mul_overflow(*size, counted ? size[-1] : 1, &request->size))
		return false;
	if (settings.check_leaks && padded(request->size) != request->size) {
		*size = padded(request->size);
		if (counted)
			size[-1] = 1;
	}
	return true;
}

HOT uintptr_t request_pass_on(const struct request *request, struct call *call)
{
	uintptr_t *result = call->arguments;
	const bool was_inside = this_thread.inside;
	const uintptr_t *arguments = request->arguments;
	size_t budget = this_thread.budget;

	this_thread.inside = true;
	this_thread.budget = 0;
	*result = allocator_functions[request->id](arguments[0], arguments[1], arguments[2]);
	this_thread.budget = budget;
	this_thread.inside = was_inside;
	if (request->id == CALL_POSIX_MEMALIGN)
		return (int)*result ? 0 : *(uintptr_t *)arguments[0];
	return *result;
}

/* 0 for a call that is left to the allocator, such as one that must fail. */
static size_t alignment_of(const struct request *request)
{
	const uintptr_t *arguments = request->arguments;
	size_t alignment;

	switch (request->id) {
	case CALL_MEMALIGN:
	case CALL_ALIGNED_ALLOC:
		alignment = arguments[0];
		break;
	case CALL_POSIX_MEMALIGN:
		alignment = arguments[1] < sizeof(void *) ? 0 : arguments[1];
		break;
	case CALL_NEW_ALIGNED_NOTHROW:
	case CALL_NEW_ARRAY_ALIGNED_NOTHROW:
		alignment = arguments[1];
		break;
	case CALL_VALLOC:
		return getauxval(AT_PAGESZ);
	default:
		return request->id != CALL_PVALLOC;
	}
	return alignment & (alignment - 1) ? 0 : alignment;
}

static uintptr_t call_allocator(enum call_id id, uintptr_t argument)
{
	struct call call;

	return request_pass_on(&(struct request){ .id = id, .arguments = { argument } }, &call);
}

static uintptr_t try_guard(const struct request *request, const struct call *call)
{
	const size_t alignment = guard_is_due() ? alignment_of(request) : 0;

	return alignment ? guard_allocate(call, request->size, alignment) : 0;
}

static void copy(uintptr_t to, uintptr_t from, size_t size, size_t old_size)
{
	__builtin_memcpy((void *)to, (const void *)from, size < old_size ? size : old_size);
}

/* The block always moves, so that any pointer to the old one is caught. */
static uintptr_t move_from_pool(const struct request *request, const struct call *call)
{
	uintptr_t block = 0;

	guard_check(call, request->old);
	if (request->size || !EMPTY_REALLOC_FREES) {
		block = try_guard(request, call);
		if (!block)
			block = call_allocator(CALL_MALLOC, padded(request->size));
		if (!block)
			return 0;
		copy(block, request->old, request->size, guard_size(request->old));
	}
	guard_free(call, request->old);
	return block;
}

static uintptr_t move_to_pool(const struct request *request, const struct call *call)
{
	const uintptr_t block =
		request->size && allocator_usable_size ? try_guard(request, call) : 0;

	if (block) {
		copy(block, request->old, request->size,
		     allocator_usable_size((void *)request->old));
		call_allocator(CALL_FREE, request->old);
	}
	return block;
}

uintptr_t request_pass_to_guard(const struct request *request, struct call *call)
{
	if (guard_pool_holds(request->old))
		return call->arguments[0] = move_from_pool(request, call);
	if (dispatch_lead_to_libc())
		guard_check_other(call, request->old);

	const uintptr_t block =
		request->old ? move_to_pool(request, call) : try_guard(request, call);

	if (!block)
		return request_pass_on(request, call);
	if (request->id == CALL_POSIX_MEMALIGN)
		*(uintptr_t *)request->arguments[0] = block;
	call->arguments[0] = request->id == CALL_POSIX_MEMALIGN ? 0 : block;
	return block;
}
