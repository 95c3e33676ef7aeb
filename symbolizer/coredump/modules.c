#include "coredump/modules.h"

#include <string.h>

#include "coredump/identify.h"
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

/* Goes by the nearest mapping of the file's start that gives the offset which the core does. */
static bool identify(const struct core *core, const struct core_file *file,
		     struct module_record *record)
{
	const size_t most = MIN(MOST_MAPPINGS_OF_FILE, (size_t)(file - core->files.at));

	for (size_t back = 0; back <= most; back++) {
		const struct core_file *first = file - back;
		struct module_record found = *record;

		if (!first->offset && strcmp(first->path, file->path) == 0 &&
		    core_identify(core, first->start, &found) && found.offset == file->offset) {
			*record = found;
			return true;
		}
	}
	return false;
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
					.path = text_of(file->path) };

	if (segment && !(segment->flags & PF_X))
		return;
	if (!identify(core, file, &record)) {
		if (!segment || segment->flags & PF_W)
			return;
		record.flags = MODULE_IS_UNREAD_FILE;
	}
	*PUSH(*modules) = record;
}

static struct wire_bytes image_of(const struct core_segment *segment)
{
	struct wire_bytes image = { segment->contents.data,
				    MIN(segment->contents.size, JOURNAL_MAX_IMAGE) };

	while (image.size && !image.data[image.size - 1])
		image.size--;
	return image;
}

/* ARM's kernel, and qemu, make signal handlers return to a page that has no name. Returns a copy of
 * it that has nothing but those instructions, since the page may also be the program's. */
static struct wire_bytes signal_returns_in(const struct core *core,
					   const struct core_segment *segment, struct pool *pool)
{
	const struct bytes code = { segment->contents.data,
				    MIN(segment->contents.size, JOURNAL_MAX_IMAGE) };
	struct wire_bytes image = { 0 };
	uint8_t *copy = NULL;

	if (core->machine == EM_X86_64 || segment->flags & PF_W || !code.size ||
	    segment->end - segment->start > LARGEST_PAGE)
		return image;
	for (const struct sigreturn *each = arch_of(core->machine)->sigreturns; each->size;
	     each++) {
		for (size_t at = 0; at + each->size <= code.size; at += 2) {
			if (memcmp(code.data + at, each->code, each->size) != 0)
				continue;
			image.data = copy = copy ?: pool_allocate(pool, code.size);
			image.size = MAX(image.size, at + each->size);
			memcpy(copy + at, each->code, each->size);
		}
	}
	return image;
}

/* Only the kernel's code is copied. Any other that has no file was made by the program. */
static struct module_record region_of(const struct core *core, const struct core_segment *segment,
				      struct pool *pool)
{
	struct module_record record = { .start = segment->start,
					.size = segment->end - segment->start,
					.path = text_of("") };

	if (segment->start == core_auxiliary(core, AT_SYSINFO_EHDR)) {
		record.path = text_of("[vdso]");
		record.image = image_of(segment);
	} else if (segment->start == X86_VSYSCALL) {
		record.path = text_of("[vsyscall]");
	} else if (segment->start != ARM_VECTORS) {
		record.image = signal_returns_in(core, segment, pool);
		record.path = text_of(record.image.size ? "[sigpage]" : "");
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
			*PUSH(*modules) = region_of(core, segment, pool);
	SORT(*modules, compare_first_u64);
	mark_program(core, modules);
	if (!core->files.count)
		link_map_name_modules(core, program, pool, modules);
}
