#include "arch/aarch64/plt.h"

#include "arch/aarch64/decode.h"

#define AUTIA1716 0xd503219f
#define BR_X17 0xd61f0220
#define LONGEST_HEAD 28
#define LONGEST_BINDER_PROLOGUE 64

uint64_t aarch64_plt_stub(const struct elf_file *file, uint64_t start, uint64_t *slot)
{
	uint64_t at = start + (elf_instruction_at(file, start) == A64_BTI_C ? 4 : 0);
	uint32_t page = elf_instruction_at(file, at), load = elf_instruction_at(file, at + 4);
	uint64_t jump = at + (elf_instruction_at(file, at + 12) == AUTIA1716 ? 16 : 12);

	/* adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; br x17 */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
	    elf_instruction_at(file, jump) != BR_X17)
		return 0;
	*slot = a64_decode(page, at).imm + a64_decode(load, at + 4).imm;
	return jump + 4 - start;
}

/* The first entry pushes two registers, perhaps after a bti, and then jumps as a stub does. */
bool aarch64_plt_head_at(const struct elf_file *file, uint64_t vaddr, struct span *head)
{
	for (uint64_t back = 0; back <= LONGEST_HEAD; back += 4) {
		const uint64_t push = vaddr - vaddr % 4 + 4 - back;
		uint64_t slot, size;

		if (elf_instruction_at(file, push) != A64_PUSH_X16_LR ||
		    !(size = aarch64_plt_stub(file, push + 4, &slot)))
			continue;
		head->start = push - (elf_instruction_at(file, push - 4) == A64_BTI_C ? 4 : 0);
		head->end = push + 4 + size;
		return vaddr >= head->start && vaddr < head->end;
	}
	return false;
}

bool aarch64_is_lazy_binder(const struct elf_file *file, uint64_t entry)
{
	const uint32_t push_x8_x9 = 0xa98027e8, any_offset = 0x7f << 15;
	const uint32_t load_link_map = 0xf85f8200; /* ldur x0, [x16, #-8] */
	const uint32_t first = elf_instruction_at(file, entry);
	const uint64_t start = entry + (first == A64_BTI_C || first == A64_NOP ? 4 : 0);

	if ((elf_instruction_at(file, start) & ~any_offset) != push_x8_x9)
		return false;
	for (uint64_t at = start; at - start < LONGEST_BINDER_PROLOGUE; at += 4)
		if (elf_instruction_at(file, at) == load_link_map)
			return true;
	return false;
}
