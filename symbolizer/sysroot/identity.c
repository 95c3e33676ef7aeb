#include "sysroot/identity.h"

#include "base/text.h"
#include "elf/image.h"
#include "elf/stubs.h"
#include "shared/records.h"

/* About one random address in ten follows a call, so a few matches prove nothing. */
#define ENOUGH_CALLS 4

const char *identity_name(enum identity identity)
{
	static const char *const names[] = { "verified", "unverified", "mismatched", "missing" };

	return names[identity];
}

const struct segment *identity_segment(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	EACH (segment, file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    offset < segment->offset + segment->file_size &&
		    segment->offset < offset + size)
			return segment;
	return NULL;
}

static const uint8_t *read_block(void *arg, uint64_t offset, size_t size)
{
	const struct bytes *bytes = arg;

	return offset <= bytes->size && size <= bytes->size - offset ? bytes->data + offset : NULL;
}

bool identity_fingerprint(const struct elf_file *file, const struct segment *segment,
			  uint32_t *fingerprint)
{
	struct bytes bytes = file->bytes;

	return segment && file->has_code &&
	       module_fingerprint(read_block, &bytes, segment->offset, segment->file_size,
				  file->headers_end, fingerprint);
}

static uint64_t round_up(uint64_t value, uint64_t page)
{
	return (value + page - 1) & ~(page - 1);
}

/* Whether a loader with pages of this size would have mapped the file as the profile shows it. */
static bool fits_pages(const struct elf_file *file, const struct segment *code,
		       const struct evidence *evidence, uint64_t page)
{
	uint64_t first = code->vaddr & ~(page - 1), size = evidence->size, data_end = 0;
	uint64_t memory_end = 0;

	EACH (segment, file->segments) {
		if (segment->type == PT_LOAD && segment->file_size)
			data_end = round_up(segment->vaddr + segment->file_size, page);
		if (segment->type == PT_LOAD)
			memory_end = round_up(segment->vaddr + segment->memory_size, page);
	}
	if (evidence->offset != (code->offset & ~(page - 1)) ||
	    (file->type == ET_EXEC && evidence->start != first))
		return false;
	/* A loader first maps room for all segments, and perf sees the mapping at that moment. */
	if (first + size == memory_end && !evidence->file_end)
		return true;
	/* Old kernels make every readable page executable, so the mapping may include the data. */
	return (first + size == round_up(code->vaddr + code->file_size, page) ||
		(first + size <= data_end && first + size > code->vaddr + code->file_size &&
		 !evidence->file_end)) &&
	       (!evidence->file_end || evidence->file_end - evidence->start + first == data_end);
}

static bool follows_call(const struct elf_file *file, uint64_t vaddr)
{
	return elf_follows_call(file, vaddr) ||
	       sigreturn_at(file->arch, elf_cursor_at(file, code_address(file->arch, vaddr)).bytes);
}

static struct verdict judge_addresses(const struct elf_file *file, const struct evidence *evidence,
				      uint64_t base, struct pool *pool)
{
	size_t calls = 0, total = evidence->returns.count;

	EACH (leaf, evidence->leaves)
		if (!elf_code_span(file, base + *leaf))
			return (struct verdict){ IDENTITY_MISMATCHED,
						 "a sampled address is outside its code" };
	EACH (address, evidence->returns)
		calls += follows_call(file, base + *address);

	const char *count =
		pool_format(pool, "%zu of %zu return addresses follow a call", calls, total);

	/* gperftools' own unwinders record a few addresses that are not return addresses. */
	if (4 * calls < 3 * total && total > 1)
		return (struct verdict){ IDENTITY_MISMATCHED, pool_format(pool, "only %s", count) };
	if (calls >= ENOUGH_CALLS && 10 * calls >= 9 * total)
		return (struct verdict){ IDENTITY_VERIFIED,
					 pool_format(pool, "its layout fits, and %s", count) };
	return (struct verdict){ IDENTITY_UNVERIFIED,
				 total ? pool_format(pool, "no build id; its layout fits, and %s",
						     count)
				       : "no build id; only its layout could be checked" };
}

static struct verdict judge_layout(const struct elf_file *file, const struct evidence *evidence,
				   struct pool *pool)
{
	const struct segment *code = identity_segment(file, evidence->offset, evidence->size);
	bool fits = false;

	for (uint64_t page = 4096; code && page <= 65536; page *= 4)
		fits |= fits_pages(file, code, evidence, page);
	if (!fits)
		return (struct verdict){ IDENTITY_MISMATCHED,
					 "its segments do not fit the profile's mappings" };
	return judge_addresses(file, evidence, code->vaddr - code->offset + evidence->offset, pool);
}

/* A core has no code to take a fingerprint of, but it has each file's first page. */
static bool has_first_page(const struct elf_file *file, uint32_t wanted)
{
	const struct elf_image image = { .bytes = file->bytes,
					 .headers_end = file->headers_end,
					 .segments = file->segments };
	uint32_t fingerprint;

	return elf_image_page_fingerprint(&image, &fingerprint) && fingerprint == wanted;
}

struct verdict identity_judge(const struct elf_file *file, const struct evidence *evidence,
			      struct pool *pool)
{
	uint32_t fingerprint;

	if ((evidence->word_size && file->word_size != evidence->word_size) ||
	    (evidence->machine && file->machine != evidence->machine))
		return (struct verdict){
			IDENTITY_MISSING,
			pool_format(pool, "it is for %s, and the profile is from %s",
				    file->arch->name,
				    evidence->machine          ? arch_of(evidence->machine)->name
				    : evidence->word_size == 4 ? "a 32-bit machine"
							       : "a 64-bit machine")
		};
	if (evidence->build_id.size && bytes_equal(file->build_id, evidence->build_id))
		return (struct verdict){ IDENTITY_VERIFIED, "same build id" };
	if (evidence->build_id.size)
		return (struct verdict){
			IDENTITY_MISMATCHED,
			pool_format(pool, "its build id is %s, and the profile's is %s",
				    file->build_id.size ? hex_of(pool, file->build_id) : "absent",
				    hex_of(pool, evidence->build_id))
		};
	if (!file->has_code)
		return (struct verdict){
			IDENTITY_MISSING,
			"it is a debug file, and the profile has no build id for it"
		};
	if (!evidence->has_fingerprint)
		return judge_layout(file, evidence, pool);

	const struct segment *code = identity_segment(file, evidence->offset, evidence->size);

	if (identity_fingerprint(file, code, &fingerprint) && fingerprint == evidence->fingerprint)
		return (struct verdict){ IDENTITY_VERIFIED, "same fingerprint of the code" };
	if (code && has_first_page(file, evidence->fingerprint))
		return !code->offset && !(code->flags & PF_W) && code->file_size <= ELF_FIRST_PAGE
			       ? (struct verdict){ IDENTITY_VERIFIED, "same code as in the core" }
			       : (struct verdict){ IDENTITY_UNVERIFIED,
						   "no build id; only its first page and its sizes "
						   "could be checked" };
	return (struct verdict){ IDENTITY_MISMATCHED, "its code differs from the code that ran" };
}
