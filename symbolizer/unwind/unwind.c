#include "unwind/unwind.h"

#include "unwind/doubts.h"
#include "unwind/tail_calls.h"
#include "unwind/walk.h"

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
		.may_be_in_kernel = !has_status && !(flags & SAMPLE_IN_USER_CODE),
		.is_cut = flags & (SAMPLE_COPY_FULL | SAMPLE_COPY_SHORT),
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

	struct walk_result result = walk_thread(&task, &plan, previous);

	if (result.lacks_vector_length && result.ending != ENDING_WHOLE) {
		doubts_settle_vector_length(&task, &plan);
		result = walk_thread(&task, &plan, previous);
	}

	const frame_list frames = unwinder->frames;

	*stack = (struct unwound_stack){ .frames = frames.at,
					 .count = frames.count,
					 .tail_frames = innermost,
					 .reused = result.reused,
					 .ending = result.ending };
	for (size_t i = 0; i + 1 < frames.count; i++)
		stack->callers_by_method[frames.at[i].method]++;
	previous_stack_replace(previous, &unwinder->frames, result.ending);
}
