#include "references/references.h"

/* Such as a timeout, a size or a mask. */
static bool is_round(uint64_t number)
{
	return number % 1000 == 0 || number % 256 == 0;
}

/* Only a program that is loaded at a fixed address has addresses among its constants. */
void references_add_number(struct references *found, const struct elf_file *file, uint64_t number)
{
	if (file->type == ET_EXEC && !is_round(number) && !is_round(number + 1) &&
	    !is_round(number - 1))
		*PUSH(found->data) = number;
}

void references_deinit(struct references *found)
{
	RELEASE(found->calls);
	RELEASE(found->slots);
	RELEASE(found->data);
	RELEASE(found->computed);
}
