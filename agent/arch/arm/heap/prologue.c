#include "arch/arm/heap/prologue.h"

/* An interpreter's main loop can be half this long. */
#define LONGEST_FUNCTION (128 << 10)
/* Schedulers mix much of a function's first block into its prologue. */
#define LONGEST_PROLOGUE 512
/* Before its push, a function may set aside room for the four argument registers. */
#define ARGUMENT_BYTES 16
#define ARGUMENT_REGISTERS 0xfu
#define BIT(n) (1u << (n))

/* What one instruction does to the frame. */
struct effect {
	uint32_t length;
	uint32_t growth;
	uint32_t stored; /* The registers stored, upward from `offset` above the new sp. */
	uint32_t offset;
	uint32_t pointer; /* The register that is set to `offset` above sp, as a bit. */
	bool ends;        /* It ends the prologue. */
};

static uint32_t rotate_right(uint32_t value, uint32_t by)
{
	return value >> by | value << (-by & 31);
}

static struct effect push(uint32_t registers)
{
	struct effect effect = { .stored = registers };

	for (; registers; registers &= registers - 1)
		effect.growth += 4;
	return effect;
}

static struct effect narrow_effect(uint32_t code)
{
	if ((code & 0xfe00) == 0xb400)
		return push((code & 0xff) | (code & 0x100) << 6);
	if ((code & 0xff80) == 0xb080)
		return (struct effect){ .growth = (code & 0x7f) * 4 };
	if ((code & 0xff00) == 0xaf00)
		return (struct effect){ .pointer = BIT(7), .offset = (code & 0xff) * 4 };
	if ((code & 0xff00) == 0x9700)
		return (struct effect){ .stored = BIT(7), .offset = (code & 0xff) * 4 };
	if (code == 0x466f || code == 0x46eb)
		return (struct effect){ .pointer = code == 0x466f ? BIT(7) : BIT(11) };
	/* b, bx, cbz, pop, add sp; and any other write to sp or pc. */
	return (struct effect){ .ends = code >= 0xd000 || code >> 8 == 0x47 ||
					(code & 0xf500) == 0xb100 || (code & 0xfe00) == 0xbc00 ||
					code >> 8 == 0xb0 || (code & 0xfd85) == 0x4485 };
}

static uint32_t wide_constant(uint32_t first, uint32_t second)
{
	uint32_t bits = (first & 0x400) << 1 | (second & 0x7000) >> 4 | (second & 0xff);

	return first & 0x200 || bits < 0x400 ? bits : rotate_right((bits & 0x7f) | 0x80, bits >> 7);
}

static struct effect wide_effect(uint32_t first, uint32_t second)
{
	uint32_t one = BIT(second >> 12), other = BIT(second >> 8 & 15), operation = first & 0xfbef;

	if (first == 0xe92d)
		return push(second);
	if (first == 0xf84d && (second & 0xf00) == 0xd00)
		return (struct effect){ .growth = second & 0xff, .stored = one };
	if (first == 0xf8cd)
		return (struct effect){ .stored = one, .offset = second & 0xfff };
	if (first == 0xe96d)
		return (struct effect){ .growth = (second & 0xff) * 4, .stored = one | other };
	if (first == 0xe9cd)
		return (struct effect){ .stored = one | other, .offset = (second & 0xff) * 4 };
	if ((first & 0xffbf) == 0xed2d)
		return (struct effect){ .growth = (second & 0xff) * 4 };
	if ((operation == 0xf1ad || operation == 0xf2ad) && (second & 0x8f00) == 0x0d00)
		return (struct effect){ .growth = wide_constant(first, second) };
	if ((operation == 0xf10d || operation == 0xf20d) && second < 0x8000)
		return (struct effect){ .pointer = other, .offset = wide_constant(first, second) };
	/* Branches, pop, tbb, and a load of pc. */
	return (struct effect){ .ends = (first >> 11 == 0x1e && second >= 0x8000) ||
					first == 0xe8bd || first == 0xe8df || first == 0xf85d ||
					((first & 0xff70) == 0xf850 && second >= 0xf000) };
}

static struct effect arm_effect(uint32_t code)
{
	uint32_t constant = rotate_right(code & 0xff, code >> 7 & 30), one = BIT(code >> 12 & 15);
	uint32_t split = (code >> 4 & 0xf0) | (code & 15);

	if (code >> 16 == 0xe92d)
		return push(code & 0xffff);
	if (code >> 16 == 0xe52d)
		return (struct effect){ .growth = code & 0xfff, .stored = one };
	if (code >> 16 == 0xe58d)
		return (struct effect){ .stored = one, .offset = code & 0xfff };
	if ((code & 0xffff00f0) == 0xe16d00f0)
		return (struct effect){ .growth = split, .stored = 3 * one };
	if ((code & 0xffff00f0) == 0xe1cd00f0)
		return (struct effect){ .stored = 3 * one, .offset = split };
	if ((code >> 16 & 0xffbf) == 0xed2d)
		return (struct effect){ .growth = (code & 0xff) * 4 };
	if (code >> 12 == 0xe24dd)
		return (struct effect){ .growth = constant };
	if (code >> 16 == 0xe28d || (code & 0xffff0fff) == 0xe1a0000d)
		return (struct effect){ .pointer = one, .offset = code & BIT(25) ? constant : 0 };
	/* b, bl, pop, and anything else that writes pc, including bx. */
	return (struct effect){ .ends = (code >> 25 & 7) == 5 || (code >> 16 & 0xfff) == 0x8bd ||
					(code < 0xf0000000 && (code & 0x0800f000) == 0xf000) };
}

static bool starts_wide(uint32_t half)
{
	return half >= 0xe800;
}

static struct effect effect_at(uintptr_t address, bool thumb)
{
	const uint16_t *half = (const uint16_t *)address;
	struct effect effect = !thumb               ? arm_effect(*(const uint32_t *)address)
			       : starts_wide(*half) ? wide_effect(half[0], half[1])
						    : narrow_effect(*half);

	effect.length = thumb && !starts_wide(*half) ? 2 : 4;
	return effect;
}

/* A quick test for an instruction that both grows the frame and stores to it. The searches below
 * pass over whole functions, and would spend most of their time decoding the others. */
static inline __attribute__((always_inline)) bool may_push(uintptr_t address, bool thumb)
{
	const uint32_t half = thumb ? *(const uint16_t *)address : *(const uint32_t *)address >> 16;

	/* Thumb's short push has its own form. All the others have sp as their base register. */
	return (half & 0xe00f) == 0xe00d || (half & 0xfe00) == 0xb400;
}

/* Whether this could be the upper half of a small constant in a literal pool. */
static bool is_pool_half(uint32_t half)
{
	return (uint16_t)(half + 0x100) < 0x200;
}

/* Whether Thumb code has an instruction here, and not the second half of one, or a constant. */
static bool is_instruction(uintptr_t floor, uintptr_t address)
{
	const uint16_t *half = (const uint16_t *)address;
	bool whole = true;

	if (address % 4 == 0 && !starts_wide(*half) && is_pool_half(half[1]))
		return false;
	while ((uintptr_t)half > floor && starts_wide(*--half) && !is_pool_half(*half))
		whole = !whole;
	return whole;
}

static void note_stores(struct frame *frame, struct effect effect)
{
	uint32_t depth = frame->size - effect.offset;

	for (uint32_t left = effect.stored; left; left &= left - 1, depth -= 4) {
		uint32_t bit = left & -left;
		uint32_t *slot = bit == BIT(MACHINE_LR) ? &frame->lr
				 : bit == BIT(7)        ? &frame->fp[0]
				 : bit == BIT(11)       ? &frame->fp[1]
							: NULL;

		if (slot && !*slot && depth <= frame->size && depth <= UINT16_MAX)
			*slot = depth;
	}
}

/* Simulates the prologue at `address`. Returns false, and changes nothing, unless it saves lr. */
static bool follow(uintptr_t address, uintptr_t call, bool thumb, struct frame *result)
{
	struct frame frame = { .base = FRAME_NO_BASE, .call_size = result->call_size };
	uintptr_t end = call - address < LONGEST_PROLOGUE ? call : address + LONGEST_PROLOGUE;
	bool saving = true;

	while (address < end) {
		struct effect effect = effect_at(address, thumb);

		if (effect.ends || effect.pointer == BIT(MACHINE_SP))
			break;
		frame.size += effect.growth;
		/* Once the locals have room, a store sets a local and saves no register. */
		if (effect.growth)
			saving = effect.stored;
		if (saving)
			note_stores(&frame, effect);
		/* Thumb's frame pointer is r7, or r11 by an option. ARM's is r11. */
		if (frame.base == FRAME_NO_BASE &&
		    effect.pointer & (BIT(11) | (thumb ? BIT(7) : 0))) {
			frame.base = effect.pointer == BIT(11);
			frame.above_fp = (int32_t)(frame.size - effect.offset);
		}
		address += effect.length;
	}
	if (frame.lr)
		*result = frame;
	return frame.lr;
}

/* Whether sp is set from a register: mov sp, or a subtraction from or of one. */
static bool moves_sp(uintptr_t address, bool thumb)
{
	const uint16_t *half = (const uint16_t *)address;

	if (thumb)
		return (*half & 0xff87) == 0x4685 ||
		       (*half == 0xebad && (half[1] & 0xf00) == 0xd00);

	uint32_t code = *(const uint32_t *)address;

	return code >> 12 == 0xe24bd || code >> 12 == 0xe04dd || code >> 12 == 0xe1a0d;
}

/*
 * Whether the function moves sp after its prologue. If it does not, what looks like a frame pointer
 * may be an ordinary pointer whose value changes.
 */
static bool can_grow(const struct module *module, uintptr_t at, uintptr_t call, bool thumb)
{
	for (uintptr_t start = at; at + 4 <= module->end && at - start < LONGEST_FUNCTION;) {
		if (moves_sp(at, thumb))
			return true;
		if (at > call && may_push(at, thumb)) {
			const struct effect effect = effect_at(at, thumb);

			if (effect.growth && effect.stored & BIT(MACHINE_LR))
				break;
		}
		at += thumb && !starts_wide(*(const uint16_t *)at) ? 2 : 4;
	}
	return false;
}

void prologue_find(const struct module *module, uintptr_t call, bool thumb, struct frame *frame)
{
	const uintptr_t step = thumb ? 2 : 4;
	const uintptr_t floor =
		call - module->start > LONGEST_FUNCTION ? call - LONGEST_FUNCTION : module->start;
	uintptr_t at = call;

	while (!frame->lr && at >= floor + step) {
		if (!may_push(at -= step, thumb))
			continue;

		struct effect effect = effect_at(at, thumb);

		if (effect.growth && effect.stored && (!thumb || is_instruction(floor, at)))
			follow(at, call, thumb, frame);
	}
	for (uintptr_t back = step; frame->lr && back <= 32 && at >= floor + back; back += step) {
		struct effect effect = effect_at(at - back, thumb);

		if (effect.growth && effect.growth <= ARGUMENT_BYTES &&
		    !(effect.stored & ~ARGUMENT_REGISTERS) &&
		    (!thumb || is_instruction(floor, at - back)) &&
		    follow(at - back, call, thumb, frame))
			break;
	}
	frame->grows = frame->base != FRAME_NO_BASE && can_grow(module, at, call, thumb);
}
