/* Makes each call to the allocator for the program, and records it. */
#include <errno.h>

#include "heap/accounting.h"
#include "heap/allocator.h"
#include "heap/bypass.h"
#include "heap/control.h"
#include "heap/dispatch.h"
#include "heap/guard.h"
#include "heap/leaks.h"
#include "heap/mark.h"
#include "heap/request.h"
#include "heap/sampling.h"
#include "heap/settings.h"
#include "heap/startup.h"
#include "heap/thread.h"

/* How much used stack to clear: more than the hooks and an allocator's usual path take together. */
#define SCRUB_BYTES 640
/* How much of a new block to clear. Larger blocks seldom come from memory that was used before. */
#define WIPE_BYTES (128 << 10)
#define NOTHROW (CALL_NEW_NOTHROW - CALL_NEW)

/* Called by entry.S. Returns where the call goes on, or null if its result is in `call`. */
call_function *hooks_call(struct call *call);

static bool allocator_is_starting(void)
{
	return !dispatch_lead_to_libc() && !startup_is_constructed();
}

static size_t usable_size(uintptr_t address, size_t size)
{
	if (guard_pool_holds(address))
		return guard_size(address);
	/* Before its constructor has run, tcmalloc allocates to answer this. */
	if (!allocator_usable_size || allocator_is_starting())
		return size;
	return allocator_usable_size((void *)address);
}

/* Clears what a block's earlier owners left past its first `kept` bytes, which could hide leaks.
 * Returns the block's slack. */
static COLD unsigned prepare_for_check(uintptr_t address, size_t size, size_t kept)
{
	const size_t word = sizeof(uintptr_t);
	size_t words = usable_size(address, size) / word,
	       slack = words > size / word ? words - size / word : 0;
	size_t first = kept / word + (kept % word != 0);

	for (size_t i = first; i < words && i - first < WIPE_BYTES / word; i++)
		if (((uintptr_t *)address)[i])
			((uintptr_t *)address)[i] = 0;
	return slack < BLOCK_MAX_SLACK ? (unsigned)slack : BLOCK_MAX_SLACK;
}

/* A block is removed before the allocator has it back, since another thread could then be given
 * it. */
static HOT bool forget(uintptr_t address, bool moving, struct removal *removal)
{
	if (!address || !*blocks_filter_slot(address))
		return false;

	const bool announces = moving && settings.check_leaks;

	if (announces)
		leaks_announce_move();

	const bool entered = control_enter(),
		   found = entered && accounting_remove(address, removal);

	if (found && announces)
		leaks_note_move(1);
	if (announces)
		leaks_end_announcement();
	if (entered)
		control_leave(!moving);
	return found;
}

static bool is_watched(void)
{
	return (control_is_recording() || guard_is_open()) && !this_thread.inside;
}

static HOT void allocate(struct call *call, const struct request *request)
{
	struct removal removal;
	bool moving = forget(request->old, true, &removal);
	size_t kept =
		request->old && settings.check_leaks ? usable_size(request->old, SIZE_MAX) : 0;
	uintptr_t address = guard_is_open() ? request_pass_to_guard(request, call)
					    : request_pass_on(request, call);
	bool taken = address && control_is_recording() && !this_thread.inside &&
		     (settings.counts_blocks || settings.check_leaks) &&
		     (!settings.sample_interval ||
		      sampling_takes(settings.sample_interval, request->size));
	struct block block = { .address = address, .size = request->size };

	if (taken && settings.check_leaks) {
		block.slack = prepare_for_check(address, request->size, kept) & BLOCK_MAX_SLACK;
		/* tcmalloc loses a block of its own as it starts. */
		block.mark = allocator_is_starting() ? MARK_REACHED : MARK_NONE;
	}
	if ((taken || moving) && control_enter()) {
		if (settings.check_leaks)
			roots_note_thread();
		if (taken)
			accounting_add(call, block);
		else if (!address && request->size)
			accounting_restore(&removal);
		control_leave(true);
	}
	if (moving && settings.check_leaks)
		leaks_note_move(-1);
}

/* An exception cannot pass the agent's frames, so the block comes from a form that does not throw.
 * If that fails, the program's call goes on as it was made. With no C++ library in the global
 * scope, as when a C program has loaded a C++ plugin, the block comes from malloc. */
static call_function *call_new(struct call *call)
{
	const enum call_id id = (enum call_id)call->id;
	const uintptr_t size = call->arguments[0];
	struct request request = request_of(call);

	if (allocator_functions[id] && !(dispatch_is_own(id) && is_watched()))
		return allocator_functions[id];
	if (allocator_functions[id])
		request.id = id < CALL_NEW_NOTHROW ? id + NOTHROW : id;
	else if ((id - CALL_NEW) % NOTHROW >= CALL_NEW_ALIGNED - CALL_NEW)
		request = (struct request){ .id = CALL_MEMALIGN,
					    .arguments = { call->arguments[1], size } };
	else
		request.id = CALL_MALLOC;
	if (!is_watched())
		call->arguments[0] = allocator_functions[request.id](request.arguments[0],
								     request.arguments[1], 0);
	else if (request_measure(&request))
		allocate(call, &request);
	if (call->arguments[0] || (allocator_functions[id] && id >= CALL_NEW_NOTHROW))
		return NULL;

	call_function *own = allocator_functions[id] ? allocator_functions[id]
						     : allocator_local_operator(id, call->lr);

	/* Only a program that is built without exceptions has none, and it would end here too. */
	if (!own && id < CALL_NEW_NOTHROW)
		__builtin_trap();
	call->arguments[0] = own ? size : 0;
	return own;
}

static call_function *call_free(struct call *call)
{
	struct request request = request_of(call);

	if (guard_pool_holds(call->arguments[0])) {
		guard_free(call, call->arguments[0]);
		return NULL;
	}
	if (guard_is_open() && dispatch_lead_to_libc())
		guard_check_other(call, call->arguments[0]);
	if (!allocator_functions[request.id])
		request.id = CALL_FREE;
	/* An allocator may map memory as it frees. If it is part of the program, only `inside`
	 * tells its mappings from the program's. */
	if (!settings.counts_mappings || this_thread.inside)
		return allocator_functions[request.id];
	request_pass_on(&request, call);
	return NULL;
}

HOT call_function *hooks_call(struct call *call)
{
	const enum call_id id = (enum call_id)call->id;
	struct removal removal;

	/* A thread that has had the lock has seen the agent loaded. */
	if (!this_thread.tid)
		startup_load();
	if (id == CALL_DLOPEN)
		return bypass_note_dlopen(call->arguments[1]);
	if (settings.check_leaks)
		call->scrub = SCRUB_BYTES;
	if (id == CALL_USABLE_SIZE && guard_pool_holds(call->arguments[0])) {
		call->arguments[0] = guard_size(call->arguments[0]);
		return NULL;
	}
	/* The loader copes with a failure while it finds the allocator for us. */
	if (!allocator_functions[id < CALL_NEW ? id : CALL_MALLOC]) {
		call->arguments[0] = id == CALL_POSIX_MEMALIGN ? ENOMEM : 0;
		return NULL;
	}
	if (id == CALL_FREE || id >= CALL_DELETE) {
		forget(call->arguments[0], false, &removal);
		return call_free(call);
	}
	if (id == CALL_USABLE_SIZE)
		return allocator_functions[id];
	if (id >= CALL_NEW)
		return call_new(call);

	struct request request = request_of(call);

	/* A signal handler that has interrupted the allocator may still resize a guarded block. */
	if (!request_measure(&request) || !(is_watched() || guard_pool_holds(request.old)))
		return allocator_functions[id];
	allocate(call, &request);
	return NULL;
}
