#include "unwind/unwind.h"

#include <string.h>

#include "unwind/doubts.h"
#include "unwind/lost_return.h"
#include "unwind/tail_calls.h"
#include "unwind/walk.h"
#include "unwind/wild_pc.h"

#define KEPT_AT_EACH_END 1024
#define LONGEST_CYCLE 1024

struct unwinder *unwinder_open(void)
{
	return allocate(1, sizeof(struct unwinder));
}

void unwinder_close(struct unwinder *unwinder)
{
	address_cache_deinit(&unwinder->cache);
	RELEASE(unwinder->frames);
	RELEASE(unwinder->applied);
	free(unwinder);
}

void thread_state_init(struct thread_state *thread, const struct arch *arch,
		       const struct snapshot *snapshot)
{
	const uint32_t flags = snapshot->flags;
	const bool has_status = !(flags & SAMPLE_NO_STATUS);

	*thread = (struct thread_state){
		.pc = code_address(arch, snapshot->pc),
		.mode = flags & SAMPLE_THUMB ? MODE_THUMB : MODE_PLAIN,
		.flags = arch->thumb_bit && has_status ? (uint8_t)snapshot->condition
						       : FLAGS_UNKNOWN,
		.vector_bytes = snapshot->vector_bytes,
		.has_status = has_status,
		.may_be_in_kernel = !has_status && !(flags & SAMPLE_IN_USER_CODE),
		.is_cut = flags & (SAMPLE_COPY_FULL | SAMPLE_COPY_SHORT),
		.has_all_of_stack = flags & SAMPLE_ALL_OF_STACK,
		.is_blocked = flags & SAMPLE_ALL_OF_STACK && !has_status,
		.is_not_by_return = flags & SAMPLE_NOT_BY_RETURN,
		.registers.known = snapshot->known | 1u << arch->sp,
	};
	if (arch->thumb_bit && !has_status)
		thread->mode = MODE_UNKNOWN;
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		thread->registers.values[__builtin_ctz(left)] =
			snapshot->registers[__builtin_ctz(left)];
	thread->registers.values[arch->sp] = snapshot->sp;
}

/* The frames between an allocator's caller and the allocator, or null. */
static const struct tail_frames *frames_to_allocator(const struct walk_task *task,
						     struct address_key key)
{
	struct address_cache *cache = &task->unwinder->cache;
	struct address_info *info = address_info_at(cache, task->space, task->arch, key);

	return info ? tail_calls_to_allocator(cache, info) : NULL;
}

/* Leaves out the middle of a stack that is too deep. The gap begins and ends at the same call, so
 * no function gets a caller that it did not have. */
static void shorten(frame_list *frames, struct unwound_stack *stack)
{
	const size_t count = frames->count;

	for (size_t from = KEPT_AT_EACH_END; from < KEPT_AT_EACH_END + LONGEST_CYCLE; from++) {
		for (size_t to = count - KEPT_AT_EACH_END - LONGEST_CYCLE; to < count; to++) {
			if (frames->at[to].address_id != frames->at[from].address_id ||
			    frames->at[to].address_id == NO_ADDRESS_ID)
				continue;
			memmove(frames->at + from, frames->at + to,
				(count - to) * sizeof(*frames->at));
			stack->omitted_at = from;
			stack->omitted = to - from;
			frames->count -= stack->omitted;
			return;
		}
	}
	frames->count = UNWIND_MAX_DEPTH;
	stack->ending = ENDING_NO_RULE;
}

/* The counts share one register, since increments in memory would wait for each other. */
static void count_methods(struct unwound_stack *stack)
{
	enum {
		BITS = 64 / METHODS,
		MOST = (1 << BITS) - 1
	};

	for (size_t i = 0; i + 1 < stack->count;) {
		uint64_t counts = 0;

		for (const size_t end = MIN(i + MOST, stack->count - 1); i < end; i++)
			counts += (uint64_t)1 << BITS * stack->frames[i].method;
		for (size_t method = 0; method < METHODS; method++)
			stack->callers_by_method[method] +=
				(uint32_t)(counts >> BITS * method) & MOST;
	}
}

void unwind_thread(struct unwinder *unwinder, const struct address_space *space,
		   const struct arch *arch, const struct thread_state *thread,
		   struct previous_stack *previous, struct unwound_stack *stack)
{
	const struct walk_task task = { unwinder, space, arch, thread };
	struct walk_plan plan = { .key = { thread->pc, thread->mode, true, thread->flags },
				  .vector_bytes = thread->vector_bytes };
	const struct tail_frames *innermost = NULL;

	if (thread->calls_allocator)
		innermost = frames_to_allocator(&task, plan.key);
	else
		doubts_settle(&task, &plan);

	struct previous_stack *reusable = thread->has_all_of_stack ? NULL : previous;
	struct walk_result result = walk_thread(&task, &plan, reusable);

	if (result.lacks_vector_length && result.ending != ENDING_WHOLE) {
		doubts_settle_vector_length(&task, &plan);
		result = walk_thread(&task, &plan, reusable);
	}
	if ((thread->has_all_of_stack || thread->is_blocked) && result.ending != ENDING_WHOLE) {
		lost_return_settle(&task, &plan, result.ending);
		result = walk_thread(&task, &plan, NULL);
	}
	*stack = (struct unwound_stack){ .frames = unwinder->frames.at,
					 .tail_frames = innermost,
					 .reused = result.reused,
					 .ending = result.ending };
	if (unwinder->frames.count > UNWIND_MAX_DEPTH)
		shorten(&unwinder->frames, stack);
	stack->count = unwinder->frames.count;
	if (thread->has_all_of_stack && stack->count == 1 && !unwinder->frames.at->region)
		stack->link = wild_pc_link(&task);
	count_methods(stack);
	previous_stack_replace(previous, &unwinder->frames, stack->ending);
	/* Its frames need not rise in address, as the search for shared ones takes them to. */
	if (thread->has_all_of_stack)
		previous->frames.count = 0;
}

void unwind_leaf(struct unwinder *unwinder, const struct address_space *space,
		 const struct arch *arch, uint64_t pc, enum mode mode, struct unwound_stack *stack)
{
	const struct address_key key = { code_address(arch, pc), mode, true, FLAGS_UNKNOWN };

	unwinder->frames.count = 0;
	add_frame(unwinder, address_info_at(&unwinder->cache, space, arch, key), key);
	*stack = (struct unwound_stack){ .frames = unwinder->frames.at,
					 .count = 1,
					 .ending = ENDING_RECORDED };
}
