#include "report/stop_keys.h"

#include "base/text.h"
#include "profile/naming.h"
#include "report/trace_ends.h"

/* In an overflow, a function is part of the recursion if it has this many frames, and this share of
 * the frames of the commonest. Others were only called as the stack ran out. */
#define LEAST_RECURSING 3
#define RECURSING_SHARE 16

/* One frame of the source. Both numbers are the same in every process, and neither is 0. */
struct call {
	uint64_t function, site;
};

typedef VECTOR(struct call) call_list;

struct keying {
	const struct profile *profile;
	struct pool *pool;
	address_list key;
};

static uint64_t intern(struct keying *keying, uint64_t a, uint64_t b, uint64_t c)
{
	const uint64_t parts[] = { a, b, c };

	return (uintptr_t)pool_intern_bytes(keying->pool, parts, sizeof(parts));
}

/* A line means the same in every build, and in every inlined copy of a recursive function. An
 * address means something only in its own build. */
static struct call call_of(struct keying *keying, const struct frame *frame)
{
	const struct profile *profile = keying->profile;
	const struct location *location = &profile->locations.at[frame->location];
	const struct function *function = &profile->functions.at[frame->function];
	const struct mapping *mapping =
		location->mapping == NO_MAPPING ? NULL : &profile->mappings.at[location->mapping];

	/* A wild pointer differs from run to run, so its caller must tell which it is. */
	if (!mapping)
		return (struct call){ 1, 1 };

	const uint64_t module =
		(uintptr_t)pool_intern(keying->pool, profile_module_name(mapping->path));
	/* Two builds may have been made in different directories. */
	const char *file = frame->file ? pool_intern(keying->pool, path_name(frame->file)) : NULL;
	const uint64_t identity =
		intern(keying, (uintptr_t)function->brief, module,
		       function->unnamed ? (uintptr_t)location->build : (uintptr_t)file);

	if (frame->line)
		return (struct call){ identity, intern(keying, identity, frame->line, 0) };
	return (struct call){ identity, intern(keying, identity,
					       mapping->is_region ? location->pc - mapping->start
								  : location->vaddr,
					       (uintptr_t)location->build) };
}

/* Outermost first. The caller frees the list. */
static call_list list_calls(struct keying *keying, const struct trace *trace)
{
	const struct profile *profile = keying->profile;
	uint32_t stack = trace_user_stack(profile, trace);
	call_list calls = { 0 };

	for (size_t i = 0; i < trace->frames.count; i++, stack = profile->stacks.at[stack].caller) {
		const struct location *location = stack_location(profile, stack);

		for (uint32_t frame = 0; frame < location->frame_count; frame++)
			*PUSH(calls) =
				call_of(keying, &profile->frames.at[location->first_frame + frame]);
	}
	for (size_t i = 0; i < calls.count / 2; i++) {
		const struct call inner = calls.at[i];

		calls.at[i] = calls.at[calls.count - 1 - i];
		calls.at[calls.count - 1 - i] = inner;
	}
	return calls;
}

/* Adds the path that is left once each return to a function has erased the calls since its last. */
static void add_path(struct keying *keying, const struct call *calls, size_t count)
{
	struct map last = { 0 };

	for (size_t i = 0; i < count; i++)
		map_slot(&last, calls[i].function, 0)->number = i;
	for (size_t i = 0; i < count; i++) {
		i = map_get(&last, calls[i].function, 0).number;
		*PUSH(keying->key) = calls[i].site;
	}
	*PUSH(keying->key) = 0;
	map_deinit(&last);
}

/* Adds each function that has at least so many frames, in an order of their own. */
static void add_functions(struct keying *keying, call_list calls, const struct map *counts,
			  uint64_t least)
{
	address_list functions = { 0 };
	struct map seen = { 0 };

	EACH (call, calls)
		if (map_get(counts, call->function, 0).number >= least &&
		    map_add(&seen, call->function, 0))
			*PUSH(functions) = call->function;
	SORT(functions, compare_first_u64);
	EACH (function, functions)
		*PUSH(keying->key) = *function;
	*PUSH(keying->key) = 0;
	RELEASE(functions);
	map_deinit(&seen);
}

static void add_trace(struct keying *keying, const struct trace *trace, bool has_overflowed)
{
	call_list calls = list_calls(keying, trace);
	struct map counts = { 0 };
	uint64_t most = 0, least = 1;
	size_t end = calls.count;

	EACH (call, calls) {
		const uint64_t count = ++map_slot(&counts, call->function, 0)->number;

		most = MAX(most, count);
	}
	/* Where in its recursion a stack runs out is chance, and so is where a limit cuts it. */
	if (has_overflowed && most >= LEAST_RECURSING) {
		least = MAX(most / RECURSING_SHARE, LEAST_RECURSING);
		for (end = 0; end < calls.count &&
			      map_get(&counts, calls.at[end].function, 0).number < least;)
			end++;
	}
	*PUSH(keying->key) = trace->end == TRACE_WHOLE;
	add_path(keying, calls.at, end);
	add_functions(keying, calls, &counts, least);
	/* With no caller, only the address itself is known of it. */
	if (calls.count == 1 && calls.at->site == 1)
		*PUSH(keying->key) = trace->frames.at->pc;
	map_deinit(&counts);
	RELEASE(calls);
}

static bool has_stack(const struct trace *trace)
{
	return trace && trace->end != TRACE_NO_SNAPSHOT && !(trace->flags & SAMPLE_UNPLACED);
}

const void *stop_key(const struct profile *profile, const struct stop *stop, struct pool *pool)
{
	const struct stop_facts *facts = &stop->recording->stop;
	/* Such a stack is not where the harm was done, and may release any block. */
	const bool is_found_late = facts->access.way == ACCESS_FOUND_AT_FREE ||
				   facts->access.way == ACCESS_FOUND_AT_EXIT;
	struct keying keying = { .profile = profile, .pool = pool };

	if (!has_stack(stop->crashed) || (is_found_late && !has_stack(stop->allocation)))
		return stop;
	*PUSH(keying.key) = facts->record.cause;
	*PUSH(keying.key) = facts->access.kind ? facts->access.kind : facts->record.signal;
	/* A part of a stack may lie in libraries alone, which many programs share. */
	*PUSH(keying.key) = stop->crashed->end == TRACE_WHOLE ? 0 : (uintptr_t)stop->name;
	add_trace(&keying, stop->crashed, facts->record.flags & STOP_AT_STACK_END);
	if (is_found_late)
		add_trace(&keying, stop->allocation, false);

	const void *key =
		pool_intern_bytes(pool, keying.key.at, keying.key.count * sizeof(*keying.key.at));

	RELEASE(keying.key);
	return key;
}
