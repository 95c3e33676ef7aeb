#include "elf/stubs.h"

#include <string.h>

bool elf_plt_stub_at(const struct elf_file *file, uint64_t vaddr, struct plt_stub *stub)
{
	/* The farthest start is tried first, so that a stub's optional first instruction is
	 * included. */
	for (int back = 20; file->arch->plt_stub && back >= 0; back -= 4) {
		stub->start = vaddr - vaddr % 4 - (uint64_t)back;
		if (file->arch->plt_stub(file, stub->start, &stub->slot) > vaddr - stub->start)
			return true;
	}
	return false;
}

enum call_kind elf_call_before(const struct elf_file *file, uint64_t return_address,
			       uint64_t *target)
{
	uint64_t end = code_address(file->arch, return_address);
	const uint8_t *last = elf_bytes_at(file, end - 1, 1);
	uint8_t code[CALL_WINDOW] = { 0 };

	*target = 0;
	if (!last || !elf_code_span(file, end - 1))
		return CALL_NONE;

	size_t held = MIN(sizeof(code), (size_t)(last + 1 - file->bytes.data));

	memcpy(code + sizeof(code) - held, last + 1 - held, held);
	return file->arch->call_before ? file->arch->call_before(code, return_address, target)
				       : CALL_INDIRECT;
}

bool elf_follows_call(const struct elf_file *file, uint64_t vaddr)
{
	uint64_t target;

	return elf_call_before(file, vaddr, &target) != CALL_NONE ||
	       elf_call_before(file, vaddr | file->arch->thumb_bit, &target) != CALL_NONE;
}

const struct sigreturn *sigreturn_at(const struct arch *arch, struct bytes code)
{
	for (const struct sigreturn *each = arch->sigreturns; each && each->size; each++)
		if (code.size >= each->size && memcmp(code.data, each->code, each->size) == 0)
			return each;
	return NULL;
}
