#include "coredump/modules.h"

#include <string.h>

#include "coredump/link_map.h"

#define ARM_VECTORS 0xffff0000
#define X86_VSYSCALL 0xffffffffff600000
/* A file's code lies within this many mappings of its first page. */
#define MOST_MAPPINGS_OF_FILE 64
#define LARGEST_PAGE 65536

static struct wire_bytes text_of(const char *text)
{
	return (struct wire_bytes){ (const uint8_t *)text, strlen(text) };
}

static const struct core_segment *segment_at(const struct core *core, uint64_t address)
{
	const struct core_segment *segment = core_segment_from(core, address);

	return segment && segment->start <= address ? segment : NULL;
}

/* Returns where the file's start is mapped, or 0 if the core does not have its headers. */
static uint64_t find_headers(const struct core *core, const struct core_file *file,
			     struct elf_image *image)
{
	for (size_t back = 0;
	     back < MOST_MAPPINGS_OF_FILE && back <= (size_t)(file - core->files.at); back++) {
		const struct core_file *first = file - back;
		struct bytes bytes = core_memory(core, first->start);

		bytes.size = MIN(bytes.size, LARGEST_PAGE);
		if (!first->offset && strcmp(first->path, file->path) == 0 &&
		    elf_image_read(bytes, image))
			return first->start;
	}
	return 0;
}

/* In a small file, code and data share pages of the file, so only the address tells them apart. */
static const struct segment *code_segment_of(const struct elf_image *image, uint64_t first_vaddr,
					     const struct core_file *file, uint64_t base)
{
	const uint64_t vaddr = first_vaddr + file->start - base;

	EACH (segment, image->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    segment->vaddr - segment->offset == vaddr - file->offset &&
		    vaddr < segment->vaddr + segment->memory_size &&
		    segment->vaddr < vaddr + (file->end - file->start))
			return segment;
	return NULL;
}

static uint64_t first_vaddr_of(const struct elf_image *image)
{
	EACH (segment, image->segments)
		if (segment->type == PT_LOAD)
			return segment->vaddr - segment->offset;
	return 0;
}

static bool identify(const struct elf_image *image, const struct core_file *file, uint64_t base,
		     struct module_record *record)
{
	const struct segment *code = code_segment_of(image, first_vaddr_of(image), file, base);
	const struct bytes id = elf_image_build_id(image);
	uint32_t fingerprint;

	if (!code)
		return false;
	record->flags = MODULE_HAS_VADDR;
	record->vaddr = code->vaddr + file->offset - code->offset;
	if (id.size && id.size <= JOURNAL_MAX_BUILD_ID) {
		record->build_id = (struct wire_bytes){ id.data, id.size };
	} else if (elf_image_page_fingerprint(image, &fingerprint)) {
		record->flags |= MODULE_HAS_FINGERPRINT;
		record->fingerprint = fingerprint;
	}
	return true;
}

/* gdb leaves a mapping that it does not dump out of the segments, so the file's own headers must
 * say whether that is code. */
static void add_file(const struct core *core, const struct core_file *file,
		     core_module_list *modules)
{
	const struct core_segment *segment = segment_at(core, file->start);
	struct module_record record = { .start = file->start,
					.size = file->end - file->start,
					.offset = file->offset,
					.flags = MODULE_IS_UNREAD_FILE,
					.path = text_of(file->path) };
	struct elf_image image = { 0 };

	if (segment && !(segment->flags & PF_X))
		return;

	const uint64_t base = find_headers(core, file, &image);

	if ((base && identify(&image, file, base, &record)) ||
	    (segment && !(segment->flags & PF_W)))
		*PUSH(*modules) = record;
	RELEASE(image.segments);
}

static struct wire_bytes image_of(const struct core_segment *segment)
{
	struct wire_bytes image = { segment->contents.data,
				    MIN(segment->contents.size, JOURNAL_MAX_IMAGE) };

	while (image.size && !image.data[image.size - 1])
		image.size--;
	return image;
}

/* The page to which ARM's kernel, or qemu, makes signal handlers return. */
static bool is_signal_page(const struct core *core, const struct core_segment *segment)
{
	const struct bytes code = segment->contents;

	if (segment->flags & PF_W || code.size > LARGEST_PAGE || !code.size)
		return false;
	for (const struct sigreturn *each = arch_of(core->machine)->sigreturns; each->size; each++)
		if (memmem(code.data, code.size, each->code, each->size))
			return true;
	return false;
}

/* Only the kernel's code is copied. Any other that has no file was made by the program. */
static struct module_record region_of(const struct core *core, const struct core_segment *segment)
{
	struct module_record record = { .start = segment->start,
					.size = segment->end - segment->start,
					.path = text_of("") };

	if (segment->start == core_auxiliary(core, AT_SYSINFO_EHDR)) {
		record.path = text_of("[vdso]");
		record.image = image_of(segment);
	} else if (segment->start == X86_VSYSCALL) {
		record.path = text_of("[vsyscall]");
	} else if (segment->start != ARM_VECTORS && is_signal_page(core, segment)) {
		record.path = text_of("[sigpage]");
		record.image = image_of(segment);
	}
	return record;
}

static bool is_in_file(const struct core *core, uint64_t address)
{
	const size_t rank = RANK(core->files, address);

	return rank && address < core->files.at[rank - 1].end;
}

static void mark_program(const struct core *core, core_module_list *modules)
{
	const uint64_t entry = core_auxiliary(core, AT_ENTRY);
	const size_t rank = RANK(*modules, entry);

	if (rank && entry - modules->at[rank - 1].start < modules->at[rank - 1].size)
		modules->at[rank - 1].flags |= MODULE_IS_PROGRAM;
}

void core_find_modules(const struct core *core, const char *program, struct pool *pool,
		       core_module_list *modules)
{
	EACH (file, core->files)
		add_file(core, file, modules);
	EACH (segment, core->segments)
		if (segment->flags & PF_X && !is_in_file(core, segment->start))
			*PUSH(*modules) = region_of(core, segment);
	SORT(*modules, compare_first_u64);
	mark_program(core, modules);
	if (!core->files.count)
		link_map_name_modules(core, program, pool, modules);
}
