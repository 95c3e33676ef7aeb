#include "arch/arm/decode.h"

/* The opcodes of data-processing instructions. */
enum {
	DATA_AND = 0,
	DATA_SUB = 2,
	DATA_ADD = 4,
	DATA_TST = 8,
	DATA_CMP = 10,
	DATA_CMN = 11,
	DATA_MOV = 13,
	DATA_MVN = 15,
};

static struct addressing addressing_of(uint32_t word, uint32_t offset)
{
	bool before = bits(word, 24, 24);

	return (struct addressing){ bits(word, 19, 16), offset, bits(word, 23, 23), before,
				    !before || bits(word, 21, 21) };
}

struct instruction decode_coprocessor(uint32_t word, uint32_t pc)
{
	/* The coprocessors for iWMMXt, half floats, VFP, debug and system control. A word that
	 * names any other is taken for data. */
	const uint32_t known = BIT(0) | BIT(1) | BIT(9) | BIT(10) | BIT(11) | BIT(14) | BIT(15);
	uint32_t unit = bits(word, 11, 8), rt = BIT(bits(word, 15, 12));
	bool load = bits(word, 20, 20);

	if (!(known & BIT(unit)) || bits(word, 25, 21) == 0)
		return simple(OP_INVALID);
	if (bits(word, 25, 25)) /* cdp, mcr, mrc, and VFP arithmetic */
		return clobbering(load && bits(word, 4, 4) ? rt : 0);
	if (bits(word, 24, 21) == 2) /* mcrr, mrrc, and vmov of two registers */
		return clobbering(load ? rt | BIT(bits(word, 19, 16)) : 0);

	struct addressing how = addressing_of(word, bits(word, 7, 0) * 4);

	how.writeback = bits(word, 21, 21);
	if (how.before && !how.writeback) /* vldr, vstr */
		return transfer(load, 0, unit == 11 ? 8 : 4, how, pc);
	return transfer(load, 0, how.offset, how, pc); /* vldm, vstm, vpush, vpop */
}

struct instruction decode_simd_transfer(uint32_t word)
{
	/* How many doubleword registers each type of vld and vst transfers. */
	static const uint8_t registers[16] = { 4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2 };
	uint32_t rn = bits(word, 19, 16), rm = bits(word, 3, 0);
	uint32_t width = bits(word, 23, 23) ? 0 : 8u * registers[bits(word, 11, 8)];

	if (rn == ARM_PC)
		return simple(OP_INVALID);
	if (rm != ARM_PC && rm != ARM_SP)
		return with_register(OP_ADD_REGISTER, rn, rn, rm);
	if (rm == ARM_SP && !width) /* rn moves by an amount that is not known. */
		return clobbering(BIT(rn));
	return transfer(bits(word, 21, 21), 0, width,
			(struct addressing){ rn, width, true, false, rm == ARM_SP }, 0);
}

struct instruction decode_multiple(uint32_t word)
{
	uint32_t list = bits(word, 15, 0), width = 4 * (uint32_t)__builtin_popcount(list);
	bool up = bits(word, 23, 23), before = bits(word, 24, 24);
	struct addressing how = { bits(word, 19, 16), width, up, !up, bits(word, 21, 21) };
	struct instruction result = transfer(bits(word, 20, 20), list, width, how, 0);

	/* ldmib, ldmda and their stores start a word higher. */
	result.imm = (uint32_t)result.imm + (up == before ? 4 : 0);
	return list && how.rn != ARM_PC && !bits(word, 22, 22) ? result : simple(OP_INVALID);
}

static struct instruction decode_unconditional(uint32_t word, uint32_t pc)
{
	if (bits(word, 27, 25) == 5) /* blx label */
		return with_immediate(OP_CALL, 0, 0, (pc + arm_branch_offset(word)) | 1);
	if ((word & 0x0f100000) == 0x04000000) /* vld1 to vld4, vst1 to vst4 */
		return decode_simd_transfer(word);
	/* SIMD arithmetic, preloads, barriers, and ARMv8's floating point. */
	if (bits(word, 27, 25) == 1 || (bits(word, 27, 26) == 1 && bits(word, 15, 12) == 15) ||
	    (bits(word, 27, 24) == 14 && bits(word, 11, 9) == 5))
		return simple(OP_OTHER);
	return simple(OP_INVALID);
}

/* Multiplies, exclusive access, and loads and stores of halfwords and doublewords. */
static struct instruction decode_extra(uint32_t word, uint32_t pc)
{
	uint32_t kind = bits(word, 6, 5), rt = bits(word, 15, 12), rn = bits(word, 19, 16);
	bool dual = kind >= 2 && !bits(word, 20, 20), load = dual ? kind == 2 : bits(word, 20, 20);
	uint32_t list = (dual ? 3u : 1u) << rt;
	struct addressing how = addressing_of(word, bits(word, 11, 8) << 4 | bits(word, 3, 0));

	if (!kind && bits(word, 24, 24)) /* swp, ldrex, strex; 11 is ldrexd */
		return clobbering((bits(word, 23, 20) == 11 ? 3u : 1u) << rt);
	if (!kind) /* mul, mla, and the long multiplies */
		return clobbering(BIT(rn) | (bits(word, 23, 23) ? BIT(rt) : 0));
	if (list >> ARM_PC)
		return simple(OP_INVALID);
	if (!bits(word, 22, 22)) /* The offset is a register. */
		return clobbering((load ? list : 0) | (how.writeback ? BIT(rn) : 0));
	return dual ? transfer(load, list, 8, how, pc) : narrow_transfer(load, rt, 2, how, pc);
}

static struct instruction decode_miscellaneous(uint32_t word)
{
	uint32_t rd = bits(word, 15, 12), rm = bits(word, 3, 0);
	uint32_t half = bits(word, 19, 16) << 12 | bits(word, 11, 0);

	if (bits(word, 25, 25) && !bits(word, 21, 21)) /* movw, movt */
		return rd == ARM_PC ? simple(OP_INVALID)
				    : with_immediate(bits(word, 22, 22) ? OP_MOVE_TOP : OP_CONSTANT,
						     rd, rd, half);
	if (bits(word, 25, 25)) /* nop (0x320f000), other hints, msr */
		return simple(bits(word, 27, 0) == 0x320f000 ? OP_NOP : OP_OTHER);
	if (bits(word, 27, 4) == 0x12fff1) /* bx */
		return with_register(OP_JUMP_REGISTER, 0, 0, rm);
	if (bits(word, 27, 4) == 0x12fff3) /* blx */
		return with_register(OP_CALL_REGISTER, 0, 0, rm);
	if (bits(word, 7, 4) == 7) /* bkpt, hvc, smc */
		return simple(OP_TRAP);
	if (bits(word, 7, 7)) /* smla and the other multiplies of halfwords */
		return clobbering(BIT(bits(word, 19, 16)) |
				  (bits(word, 22, 21) == 2 ? BIT(rd) : 0));
	return clobbering(BIT(rd)); /* mrs, clz, qadd and the like */
}

static struct instruction decode_with_immediate(uint32_t word, uint32_t pc)
{
	uint32_t rd = bits(word, 15, 12), rn = bits(word, 19, 16), turn = 2 * bits(word, 11, 8);
	uint32_t imm = turn ? bits(word, 7, 0) >> turn | bits(word, 7, 0) << (32 - turn)
			    : bits(word, 7, 0);

	switch (bits(word, 24, 21)) {
	case DATA_AND:
		return with_immediate(OP_AND, rd, rn, imm);
	case DATA_ADD:
		return adding(rd, rn, imm, pc);
	case DATA_SUB:
		return adding(rd, rn, -imm, pc);
	case DATA_MOV:
		return with_immediate(OP_CONSTANT, rd, 0, imm);
	case DATA_MVN:
		return with_immediate(OP_CONSTANT, rd, 0, ~imm);
	case DATA_CMP:
		return with_immediate(OP_COMPARE, 0, rn, imm);
	default:
		return clobbering(BIT(rd));
	}
}

static struct instruction decode_data(uint32_t word, uint32_t pc)
{
	uint32_t op = bits(word, 24, 21), rd = bits(word, 15, 12), rn = bits(word, 19, 16);
	uint32_t rm = bits(word, 3, 0);
	bool immediate = bits(word, 25, 25), plain = !immediate && !bits(word, 11, 4);

	/* tst, teq, cmp, cmn */
	if (op >= DATA_TST && op <= DATA_CMN && !(immediate && op == DATA_CMP))
		return simple(rd ? OP_INVALID : OP_OTHER);
	if (rd == ARM_PC && bits(word, 20, 20)) /* subs pc, lr, which only the kernel uses */
		return simple(OP_INVALID);
	if (rd == ARM_PC)
		return op == DATA_MOV && plain ? with_register(OP_JUMP_REGISTER, 0, 0, rm)
					       : with_register(OP_JUMP_COMPUTED, 0, rn, rm);
	if (immediate)
		return decode_with_immediate(word, pc);
	if (op == DATA_MOV && plain)
		return rd == rm ? simple(OP_NOP) : adding(rd, rm, 0, pc);
	if (plain && (op == DATA_ADD || op == DATA_SUB))
		return with_register(op == DATA_ADD ? OP_ADD_REGISTER : OP_SUB_REGISTER, rd, rn,
				     rm);
	return clobbering(BIT(rd));
}

/* ldr, str, ldrb, strb, and the media instructions. */
static struct instruction decode_single(uint32_t word, uint32_t pc)
{
	struct addressing how = addressing_of(word, bits(word, 11, 0));
	uint32_t rt = bits(word, 15, 12);
	bool load = bits(word, 20, 20);

	if (!bits(word, 25, 25)) /* The offset is an immediate. */
		return bits(word, 22, 22) ? narrow_transfer(load, rt, 1, how, pc)
					  : transfer(load, BIT(rt), 4, how, pc);
	/* Media instructions */
	if (bits(word, 4, 4)) {
		if (bits(word, 24, 20) == 31 && bits(word, 7, 5) == 7) /* udf */
			return simple(OP_TRAP);
		if (bits(word, 24, 20) == 0x14) /* smlald, smlsld */
			return clobbering(BIT(how.rn) | BIT(rt));
		/* Multiplies, divides and usad8 name their result where a load names its base. */
		return clobbering(
			BIT(bits(word, 24, 23) == 2 || bits(word, 24, 20) == 0x18 ? how.rn : rt));
	}
	if (load && rt == ARM_PC) /* ldr pc, [rn, rm] */
		return with_register(OP_JUMP_LOADED, 0, how.rn, bits(word, 3, 0));
	return clobbering((load ? BIT(rt) : 0) | (how.writeback ? BIT(how.rn) : 0));
}

static struct instruction decode_conditional(uint32_t word, uint32_t pc)
{
	switch (bits(word, 27, 25)) {
	case 0:
	case 1:
		if (!word) /* andeq r0, r0, r0, which is padding */
			return simple(OP_NOP);
		if ((word & 0x02000090) == 0x90) /* mul, ldrex, ldrh, ldrd and the like */
			return decode_extra(word, pc);
		/* movw, movt, bx, blx and msr use the opcodes of tst to cmn, with no S bit. */
		return (word & 0x01900000) == 0x01000000 ? decode_miscellaneous(word)
							 : decode_data(word, pc);
	case 2:
	case 3:
		return decode_single(word, pc);
	case 4: /* ldm, stm */
		return decode_multiple(word);
	case 5: /* b, bl */
		return with_immediate(bits(word, 24, 24) ? OP_CALL : OP_BRANCH, 0, 0,
				      pc + arm_branch_offset(word));
	default: /* svc, and coprocessor instructions */
		return bits(word, 27, 24) == 15 ? simple(OP_SYSCALL) : decode_coprocessor(word, pc);
	}
}

struct instruction decode_arm(uint32_t word, uint32_t address)
{
	uint32_t condition = bits(word, 31, 28);
	struct instruction result = condition == 15 ? decode_unconditional(word, address + 8)
						    : decode_conditional(word, address + 8);

	result.size = 4;
	result.condition = (uint8_t)(condition == 15 || !word ? CONDITION_ALWAYS : condition);
	return result;
}
