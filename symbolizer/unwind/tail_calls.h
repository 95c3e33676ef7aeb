/* Restores the functions that have left the stack by tail calls. For this directory alone. */
#pragma once

#include "unwind/address_info.h"
#include "unwind/frames.h"

/* The functions that every way from the call before `caller` to `callee` passes through. Returns
 * null if there is none. The result lasts as long as the cache. */
const struct tail_frames *tail_calls_between(struct address_cache *cache,
					     const struct address_space *space,
					     const struct address_info *caller,
					     struct address_info *callee);

/* The same for the call at `site`, which is known to have led to the allocator. */
const struct tail_frames *tail_calls_to_allocator(struct address_cache *cache,
						  const struct address_info *site);

/* The same for a direct call that may have ended in a jump through a pointer. Returns false if no
 * such jump can follow it. The caller's module must have a binary. */
bool tail_calls_to_anywhere(struct address_cache *cache, const struct address_info *caller,
			    const struct tail_frames **frames);
