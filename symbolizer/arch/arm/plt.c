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
