/* Decides whether a file is the one that ran on the board. Its name plays no part. */
#pragma once

#include "base/pool.h"
#include "elf/file.h"

/* What a profile knows about the file behind one executable mapping. */
struct evidence {
	const char *path;
	uint16_t machine; /* 0 if it is not known. */
	uint8_t word_size;
	bool is_program;
	struct bytes build_id;
	bool has_fingerprint;
	uint32_t fingerprint;
	uint64_t start, size, offset;
	/* Each of these may be 0 or empty. The lists hold offsets from `start`. */
	uint64_t file_end;
	address_list returns, leaves;
};

/* From best to worst. */
enum identity {
	IDENTITY_VERIFIED,
	IDENTITY_UNVERIFIED, /* It fits, but the evidence is too weak for proof. */
	IDENTITY_MISMATCHED,
	IDENTITY_MISSING, /* Of a candidate file: it is of no use at all. */
};

struct verdict {
	enum identity identity;
	const char *reason;
};

struct verdict identity_judge(const struct elf_file *file, const struct evidence *evidence,
			      struct pool *pool);

/* The executable segment that overlaps the `size` bytes at file offset `offset`, or null. */
const struct segment *identity_segment(const struct elf_file *file, uint64_t offset, uint64_t size);

/* The fingerprint that the agent would take of `segment`, which may be null. */
bool identity_fingerprint(const struct elf_file *file, const struct segment *segment,
			  uint32_t *fingerprint);

const char *identity_name(enum identity identity);
