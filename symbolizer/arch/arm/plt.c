#include "arch/arm/plt.h"

#include "arch/arm/decode.h"

#define THUMB_BX_PC 0x4778

/* These leave out the immediate, which is in the low 12 bits. */
#define ADD_IP_PC 0xe28fc /* add ip, pc, #imm */
#define ADD_IP_IP 0xe28cc /* add ip, ip, #imm */
#define LDR_PC_IP 0xe5bcf /* ldr pc, [ip, #imm]! */
#define LDR_PC_LR 0xe5bef /* ldr pc, [lr, #imm]! */

/* The rotated immediate of a data-processing instruction. */
static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, turn = instruction >> 7 & 30;

	return turn ? value >> turn | value << (32 - turn) : value;
}

uint64_t arm_plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + ((elf_instruction_at(file, start) & 0xffff) == THUMB_BX_PC ? 4 : 0);
	uint32_t word = elf_instruction_at(file, at), address = (uint32_t)at + 8;

	/* lld's long form: ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; the offset. */
	if (word == 0xe59fc004 && elf_instruction_at(file, at + 4) == 0xe08cc00f &&
	    elf_instruction_at(file, at + 8) == 0xe59cf000) {
		*slot = (uint32_t)(address + 4 + elf_instruction_at(file, at + 12));
		return at + 12 - start;
	}
	/* add ip, pc, #a; add ip, ip, #b, once or twice; ldr pc, [ip, #c]! */
	if (word >> 12 != ADD_IP_PC)
		return 0;
	for (int adds = 0; adds < 3 && (!adds || word >> 12 == ADD_IP_IP); adds++) {
		address += arm_immediate(word);
		word = elf_instruction_at(file, at += 4);
	}
	*slot = (uint32_t)(address + (word & 0xfff));
	return word >> 12 == LDR_PC_IP ? at + 4 - start : 0;
}

bool arm_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head)
{
	const uint64_t size = 16;

	/* push {lr}; two instructions that make lr point into the GOT; ldr pc, [lr, #a]! */
	for (uint64_t back = 0; back < size; back += 4) {
		head->start = vaddr - vaddr % 4 - back;
		head->end = head->start + size;
		if (elf_instruction_at(file, head->start) == ARM_PUSH_LR &&
		    elf_instruction_at(file, head->end - 4) >> 12 == LDR_PC_LR)
			return true;
	}
	return false;
}

/* lld's is movw ip; movt ip; add ip, pc, unless the address is absolute; and bx ip. */
static uint64_t thunk_target(const struct elf_file *file, uint64_t entry)
{
	const bool thumb = entry & 1;
	const uint32_t at = (uint32_t)entry - thumb, last = elf_instruction_at(file, at + 8);
	const uint32_t words[] = { elf_instruction_at(file, at), elf_instruction_at(file, at + 4) };
	const bool is_absolute = thumb ? (last & 0xffff) == 0x4760 : last == 0xe12fff1c;
	const bool is_relative =
		thumb ? last == 0x476044fc
		      : last == 0xe08cc00f && elf_instruction_at(file, at + 12) == 0xe12fff1c;
	uint32_t target = is_relative ? at + (thumb ? 12 : 16) : 0;

	if (!is_absolute && !is_relative)
		return 0;
	for (unsigned i = 0; i < COUNT_OF(words); i++) {
		const struct instruction half =
			thumb ? decode_thumb(words[i] & 0xffff, words[i] >> 16, at)
			      : decode_arm(words[i], at);

		if (half.operation != (i ? OP_MOVE_TOP : OP_CONSTANT) || half.rd != 12)
			return 0;
		target += (uint32_t)half.imm << 16 * i;
	}
	return target;
}

/* GNU ld's and gold's are ARM code, which Thumb code enters through a bx pc. */
static uint64_t stub_target(const struct elf_file *file, uint64_t entry)
{
	const bool from_thumb = entry & 1;
	const uint32_t at = (uint32_t)entry + (from_thumb ? 3 : 0);

	if (at % 4 || (from_thumb && (elf_instruction_at(file, entry - 1) & 0xffff) != THUMB_BX_PC))
		return 0;

	const uint32_t first = elf_instruction_at(file, at),
		       second = elf_instruction_at(file, at + 4);

	if (first == 0xe51ff004) /* ldr pc, [pc, #-4] */
		return second;
	if (first == 0xe59fc000 &&
	    (second == 0xe08cf00f || second == 0xe08ff00c)) /* ldr ip; add pc */
		return at + 12 + elf_instruction_at(file, at + 8);
	if (first == 0xe59fc004 && second == 0xe08fc00c && /* ldr ip; add ip, pc, ip; bx ip */
	    elf_instruction_at(file, at + 8) == 0xe12fff1c)
		return at + 12 + elf_instruction_at(file, at + 12);
	return from_thumb && first >> 24 == 0xea ? at + 8 + arm_branch_offset(first) : 0; /* b */
}

uint64_t arm_veneer_target(const struct elf_file *file, uint64_t entry)
{
	const uint64_t target = stub_target(file, entry) ?: thunk_target(file, entry);

	return elf_code_span(file, target & ~1ull) ? target : 0;
}
