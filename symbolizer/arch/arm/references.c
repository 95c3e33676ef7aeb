#include "arch/arm/references.h"

#include "arch/arm/instruction_set.h"
#include "references/follow.h"

void arm_list_references(struct code *code, uint64_t start, struct references *found)
{
	references_follow(code, &arm_instruction_set, REGISTER_RANGE(0, 3), start, found);
}
