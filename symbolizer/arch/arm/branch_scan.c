#include "arch/arm/branch_scan.h"

#include "arch/arm/decode.h"

/* How many halfwords are read backward to learn where Thumb instructions begin. */
#define LONGEST_LOOK_BACK 32

enum {
	MAY_BE_ARM = 1,
	MAY_BE_THUMB = 2,
};

/* By the top byte of a word or a halfword: b, bl and blx, and the first half of Thumb's. */
static const uint8_t by_top_byte[256] = {
	[0xea ... 0xeb] = MAY_BE_ARM,
	[0xf0 ... 0xf7] = MAY_BE_THUMB,
	[0xfa ... 0xfb] = MAY_BE_ARM,
};

/* Most ARM instructions have a top byte of 0xe0 to 0xe5. In Thumb code, only b.n has. */
static unsigned looks_like_arm(const uint8_t *word)
{
	return (uint8_t)(word[3] - 0xe0) <= 5;
}

/* The branches of each instruction set look like common instructions of the other. */
static bool is_amid_arm(const struct code_range *code, uint32_t at)
{
	const uint8_t *word = code->bytes + at;

	return at >= 8 && at + 12 <= code->size &&
	       looks_like_arm(word - 8) + looks_like_arm(word - 4) + looks_like_arm(word + 4) +
			       looks_like_arm(word + 8) >=
		       2;
}

/* Judges by every eighth word from `from` to `end`. */
static bool is_mostly_arm(const struct code_range *code, uint32_t from, uint32_t end)
{
	int lead = 0;

	for (uint32_t at = from; at < end; at += 32)
		lead += looks_like_arm(code->bytes + at) ? 1 : -1;
	return lead > 0;
}

static inline struct direct_branch arm_branch(const struct code_range *code, uint32_t at)
{
	const uint32_t word = little32(code->bytes + at), exchanges = word >> 28 == 15;

	return (struct direct_branch){ at, (at + 8 + arm_branch_offset(word)) | exchanges,
				       word >> 24 != 0xea };
}

/* A halfword that cannot begin a wide instruction ends an instruction, and pairs follow it. */
static bool is_second_half(const struct code_range *code, uint32_t at)
{
	unsigned count = 0;

	for (; at && count < LONGEST_LOOK_BACK && thumb_is_wide(little16(code->bytes + at - 2));
	     at -= 2)
		count++;
	return count % 2;
}

static bool read_thumb(const struct code_range *code, uint32_t at, struct direct_branch *branch)
{
	if (at + 4 > code->size)
		return false;

	const uint32_t first = little16(code->bytes + at), second = little16(code->bytes + at + 2);
	const bool links = second & 0x4000, stays_thumb = second & 0x1000;

	if (!(second & 0x8000) || !(stays_thumb || (links && !(second & 1))) ||
	    is_second_half(code, at))
		return false;

	const uint32_t target = at + 4 + thumb_branch_offset(first, second);

	*branch = (struct direct_branch){
		at, stays_thumb ? target | 1 : target - (uint32_t)(code->start + target) % 4, links
	};
	return true;
}

size_t arm_scan_branches(const struct code_range *code, uint32_t from, struct direct_branch *found)
{
	const uint32_t end = MIN(from + BRANCH_SCAN_SIZE, code->size - 2);
	const uint32_t first = from + code->start % 4;
	const bool is_arm = is_mostly_arm(code, first, end);
	const uint8_t *bytes = code->bytes;
	uint32_t words[BRANCH_SCAN_SIZE / 4 + 1] = { 0 };
	size_t word_count = 0, count = 0;

	/* These loops see every word of the file, so they have no branch to mispredict. */
	if (is_arm) {
#pragma GCC unroll 4
		for (size_t at = first; at < end; at += 4) {
			words[word_count] = (uint32_t)at;
			word_count += by_top_byte[bytes[at + 3]] & MAY_BE_ARM;
		}
		for (; count < word_count; count++)
			found[count] = arm_branch(code, words[count]);
		return count;
	}
	for (size_t at = first; at < end; at += 4) {
		words[word_count] = (uint32_t)at;
		word_count += ((by_top_byte[bytes[at + 1]] & MAY_BE_THUMB) |
			       by_top_byte[bytes[at + 3]]) != 0;
	}
	for (size_t i = 0; i < word_count; i++) {
		const uint32_t at = words[i];

		if (is_amid_arm(code, at)) {
			found[count] = arm_branch(code, at);
			count += by_top_byte[bytes[at + 3]] == MAY_BE_ARM;
			continue;
		}
		for (uint32_t half = at; half < at + 4; half += 2)
			if (by_top_byte[bytes[half + 1]] == MAY_BE_THUMB)
				count += read_thumb(code, half, &found[count]);
	}
	return count;
}
