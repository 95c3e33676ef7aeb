/* One instruction makes a whole address here, and a function holds no data, so it is enough to read
 * the function from its start to its end. */
#include "arch/x86_64/references.h"

#include "arch/x86_64/decode.h"
#include "unwind/code.h"

#define LEA_SIZE 7
#define MOV_SIZE 5

/* lea DISTANCE(%rip), REGISTER */
static bool is_relative_lea(const uint8_t *bytes, uint64_t size)
{
	return size == LEA_SIZE && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x8d &&
	       (bytes[2] & 0xc7) == 0x05;
}

/* mov $NUMBER, to %ecx, %edx, %esi or %edi, which hold the first four arguments */
static bool is_constant_argument(const uint8_t *bytes, uint64_t size)
{
	return size == MOV_SIZE &&
	       (bytes[0] == 0xb9 || bytes[0] == 0xba || bytes[0] == 0xbe || bytes[0] == 0xbf);
}

static void add_data(const struct elf_file *file, uint64_t vaddr, uint64_t next,
		     struct references *found)
{
	const uint8_t *bytes = elf_bytes_at(file, vaddr, next - vaddr);
	const uint32_t operand = elf_instruction_at(file, next - 4);

	if (bytes && is_relative_lea(bytes, next - vaddr))
		*PUSH(found->data) = *PUSH(found->computed) = next + (uint64_t)(int32_t)operand;
	else if (bytes && is_constant_argument(bytes, next - vaddr))
		references_add_number(found, file, operand);
}

void x86_list_references(struct code *code, uint64_t start, struct references *found)
{
	const struct elf_file *file = module_binary(code->module);
	struct x86_instruction instruction;
	struct span span;
	size_t count = 0;

	if (!module_function_span(code->module, start, &span))
		return;
	for (uint64_t at = span.start; at < span.end && count++ < REFERENCES_MAX_INSTRUCTIONS &&
				       x86_decode(file, at, &instruction);
	     at = instruction.next) {
		if (instruction.slot)
			*PUSH(found->slots) = instruction.slot;
		else if (!instruction.target)
			add_data(file, at, instruction.next, found);
		else if (instruction.target - span.start >= span.end - span.start)
			*PUSH(found->calls) = instruction.target;
	}
}
