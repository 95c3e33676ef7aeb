#include "arch/aarch64/references.h"

#include "arch/aarch64/instruction_set.h"
#include "references/follow.h"

void aarch64_list_references(struct code *code, uint64_t start, struct references *found)
{
	references_follow(code, &aarch64_instruction_set, REGISTER_RANGE(0, 7), start, found);
}
