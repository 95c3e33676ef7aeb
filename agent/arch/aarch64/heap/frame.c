/* Finds a frame's layout in .eh_frame, or else from the nearest prologue before the call. */
#include "heap/frame.h"
#include "arch/aarch64/shared/aarch64_call.h"

#define LONGEST_FUNCTION (128 << 10)
#define LONGEST_PROLOGUE 512
/* The frame can be set up this far before the return address is saved. */
#define LONGEST_LEAD 128

/* A store of one or two 64-bit registers, upward from `offset` above the new sp. */
struct store {
	uint32_t first, second, growth, offset;
};

static uint32_t instruction_at(uintptr_t address)
{
	return *(const uint32_t *)address;
}

/* Register 0, which is of no interest, stands for none. */
static struct store store_of(uint32_t code)
{
	const uint32_t first = code & 31, second = code >> 10 & 31;
	const uint32_t pair_offset = sign_extend(code >> 15, 7) * 8;

	switch (code & 0xffc003e0) {
	case 0xa98003e0: /* stp, [sp, #-N]! */
		return (struct store){ first, second, -pair_offset, 0 };
	case 0xa90003e0: /* stp, [sp, #N] */
		return (struct store){ first, second, 0, pair_offset };
	case 0xf90003e0: /* str, [sp, #N] */
		return (struct store){ first, 0, 0, (code >> 10 & 0xfff) * 8 };
	case 0x6d8003e0: /* The same stp, of floating-point registers. */
		return (struct store){ .growth = -pair_offset };
	case 0xf80003e0: /* str, [sp, #-N]!, of either kind of register */
	case 0xfc0003e0:
		if ((code & 0x200c00) == 0xc00)
			return (struct store){ code >> 26 & 1 ? 0 : first, 0,
					       -sign_extend(code >> 12, 9), 0 };
	}
	return (struct store){ 0 };
}

static bool saves_lr(uint32_t code)
{
	return store_of(code).first == MACHINE_LR || store_of(code).second == MACHINE_LR;
}

/* Hints, such as paciasp, are in the same class but are no branches. */
static bool is_branch(uint32_t code)
{
	return (code & 0x1c000000) == 0x14000000 && code >> 24 != 0xd5;
}

static void note_save(struct frame *frame, uint32_t number, uint32_t depth)
{
	uint32_t *slot = number == MACHINE_LR   ? &frame->lr
			 : number == MACHINE_FP ? frame->fp
						: NULL;

	if (slot && !*slot && depth <= frame->size)
		*slot = depth;
}

static void follow_prologue(uintptr_t at, uintptr_t end, struct frame *frame)
{
	for (; at < end && !is_branch(instruction_at(at)); at += 4) {
		const uint32_t code = instruction_at(at);
		const struct store store = store_of(code);
		const int32_t growth = (code & 31) == MACHINE_SP && (code >> 30) == 3
					       ? machine_stack_growth((const uint8_t *)at)
					       : 0;

		frame->size += store.growth + (growth > 0 ? (uint32_t)growth : 0);
		note_save(frame, store.first, frame->size - store.offset);
		note_save(frame, store.second, frame->size - store.offset - 8);
		if ((code & 0xffc003ff) == 0x910003fd && !frame->grows) { /* add x29, sp, #N */
			frame->base = 0;
			frame->grows = true;
			frame->above_fp = (int32_t)(frame->size - (code >> 10 & 0xfff));
		}
	}
}

static void from_prologue(const struct module *module, uintptr_t call, struct frame *frame)
{
	const uintptr_t first = module->start + MACHINE_GROWTH_CONTEXT;
	const uintptr_t floor = call - first > LONGEST_FUNCTION ? call - LONGEST_FUNCTION : first;
	uintptr_t save = call;

	if (call < first || module->end - call < MACHINE_GROWTH_CONTEXT)
		return;
	while (save > floor && !saves_lr(instruction_at(save)))
		save -= 4;

	uintptr_t start = save;

	while (start > floor && save - start < LONGEST_LEAD &&
	       !is_branch(instruction_at(start - 4)))
		start -= 4;
	follow_prologue(start, call - save < LONGEST_PROLOGUE ? call : save + LONGEST_PROLOGUE,
			frame);
}

struct frame frame_at(const struct module *module, uintptr_t pc)
{
	struct frame frame = { .base = FRAME_NO_BASE };
	uint64_t target;

	if (!module->is_elf || pc - module->start < CALL_WINDOW ||
	    aarch64_call_before((const uint8_t *)pc - CALL_WINDOW, pc, &target) == CALL_NONE)
		return frame;
	if (!frame_from_eh_frame(module, pc, &frame))
		from_prologue(module, pc - 4, &frame);
	frame.call_size = 4;
	return frame;
}
