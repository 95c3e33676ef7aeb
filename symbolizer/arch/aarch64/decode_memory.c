#include "arch/aarch64/decode.h"

enum indexing {
	INDEX_NONE,
	INDEX_AFTER,
	INDEX_OFFSET,
	INDEX_BEFORE,
};

static uint32_t base_bit(uint32_t word)
{
	return BIT(a64_field(word, 5, 5));
}

static struct instruction transfer(uint32_t word, bool load, uint32_t width, int32_t offset,
				   enum indexing indexing)
{
	struct instruction result = a64_instruction(load ? OP_LOAD : OP_STORE, word,
						    indexing == INDEX_AFTER ? 0 : (uint64_t)offset);

	result.width = width;
	result.writeback = indexing == INDEX_AFTER || indexing == INDEX_BEFORE ? offset : 0;
	return result;
}

/* Only a whole register can hold an address, so narrower values are not tracked. */
static struct instruction of_registers(struct instruction transfer, uint32_t registers, bool whole)
{
	if (whole)
		transfer.list = registers;
	else if (transfer.operation == OP_LOAD)
		transfer.clobbers = registers;
	return transfer;
}

static struct instruction decode_pair(uint32_t word)
{
	const bool is_float = a64_field(word, 26, 1), load = a64_field(word, 22, 1);
	const uint32_t first = a64_register_bit(word, 0), second = a64_register_bit(word, 10);
	const unsigned kind = word >> 30;
	const bool sets_tag = !is_float && kind == 1 && !load; /* stgp */
	const int32_t size = 4 << (is_float ? kind : kind / 2 + sets_tag);
	struct instruction result = transfer(word, load, 2 * (uint32_t)size,
					     a64_signed_field(word, 15, 7) * (size << sets_tag),
					     a64_field(word, 23, 2));

	if (kind == 3)
		return (struct instruction){ .operation = OP_INVALID };
	if (is_float)
		return result;
	result.reversed = first > second && second;
	/* Beside the zero register, the other one takes only its own word. */
	if (size == 8 && !first && second) {
		result.imm += 8;
		result.width = 8;
	}
	return of_registers(result, first | second, size == 8 && first != second);
}

static struct instruction decode_single(uint32_t word)
{
	const bool is_float = a64_field(word, 26, 1);
	const unsigned kind = a64_field(word, 22, 2);
	const uint32_t size = is_float && kind >= 2 ? 16 : BIT(word >> 30);
	const bool load = is_float ? kind & 1 : kind, prefetches = size == 8 && kind == 2;
	const uint32_t rt = is_float || prefetches ? 0 : a64_register_bit(word, 0);

	if (a64_field(word, 24, 1) || !a64_field(word, 21, 1)) {
		struct instruction result =
			a64_field(word, 24, 1)
				? transfer(word, load, size,
					   (int32_t)(a64_field(word, 10, 12) * size), INDEX_OFFSET)
				: transfer(word, load, size, a64_signed_field(word, 12, 9),
					   a64_field(word, 10, 2));

		/* A prefetch may well be of code, which must not be taken for data. */
		return prefetches ? a64_clobbering(0) : of_registers(result, rt, size == 8);
	}
	if (a64_field(word, 10, 2) == 2) /* The offset is a register. */
		return a64_clobbering(load ? rt : 0);
	/* Atomic operations, and ldraa */
	return a64_clobbering(a64_register_bit(word, 0) |
			      (a64_field(word, 10, 2) == 3 ? base_bit(word) : 0));
}

static struct instruction decode_literal(uint32_t word, uint64_t address)
{
	const bool is_float = a64_field(word, 26, 1);
	const unsigned kind = word >> 30;
	struct instruction load = {
		.operation = OP_LOAD,
		.rn = NO_REGISTER,
		.width = 4u << (is_float ? kind : kind % 2),
		.imm = address + (uint64_t)(int64_t)a64_signed_field(word, 5, 19) * 4,
	};

	if (kind == 3) /* prfm */
		return a64_clobbering(0);
	return is_float ? load : of_registers(load, a64_register_bit(word, 0), kind == 1);
}

/* ld1 to ld4, and st1 to st4. Assembly saves d8 to d15 with them, moving sp as it goes. */
static struct instruction decode_structures(uint32_t word)
{
	/* How many registers each type transfers. */
	static const uint8_t registers[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	const bool moves_base = a64_field(word, 23, 1), is_one_lane = a64_field(word, 24, 1);
	const uint32_t width = registers[a64_field(word, 12, 4)] * (8u << a64_field(word, 30, 1));

	if (is_one_lane || (moves_base && a64_register_bit(word, 16)))
		return a64_clobbering(moves_base ? base_bit(word) : 0);
	return transfer(word, a64_field(word, 22, 1), width, moves_base ? (int32_t)width : 0,
			INDEX_AFTER);
}

/* Exclusive and ordered access, and compare-and-swap. Their unused fields name the zero register.
 */
static struct instruction decode_exclusive(uint32_t word)
{
	const uint32_t status = a64_register_bit(word, 16);
	const bool is_pair = a64_field(word, 21, 1), is_ordered = a64_field(word, 23, 1);

	if (is_pair && is_ordered) /* cas */
		return a64_clobbering(status);
	if (is_pair && !(word >> 31)) /* casp */
		return a64_clobbering((status | status << 1) & ~BIT(AARCH64_SP));
	return a64_clobbering(a64_field(word, 22, 1)
				      ? a64_register_bit(word, 0) | a64_register_bit(word, 10)
				      : status);
}

/* ldapur and stlur, the instructions for memory tags, and those that copy and set memory. */
static struct instruction decode_extensions(uint32_t word)
{
	const uint32_t rt = a64_register_bit(word, 0);
	const unsigned indexing = a64_field(word, 10, 2);

	if (a64_field(word, 21, 1) && !indexing) /* ldg */
		return a64_clobbering(rt);
	if (a64_field(word, 21, 1)) /* stg and the like */
		return transfer(word, false, 0, 16 * a64_signed_field(word, 12, 9), indexing);
	if (indexing) /* cpyp, setp and the like */
		return a64_clobbering(rt | a64_register_bit(word, 5) | a64_register_bit(word, 16));
	return a64_clobbering(a64_field(word, 22, 2) ? rt : 0);
}

struct instruction a64_decode_memory(uint32_t word, uint64_t address)
{
	switch (a64_field(word, 28, 2)) {
	case 0:
		if (a64_field(word, 26, 1) ? word >> 31 : a64_field(word, 24, 1))
			return (struct instruction){ .operation = OP_INVALID };
		return a64_field(word, 26, 1) ? decode_structures(word) : decode_exclusive(word);
	case 1:
		return a64_field(word, 24, 1) ? decode_extensions(word)
					      : decode_literal(word, address);
	case 2:
		return decode_pair(word);
	default:
		return decode_single(word);
	}
}
