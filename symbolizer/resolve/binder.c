#include "resolve/binder.h"

#include <string.h>

#include "base/text.h"
#include "profile/processes.h"
#include "resolve/builds.h"
#include "shared/outside_records.h"

#define LOWEST_FIXED_PROGRAM 0x8000
#define LOWEST_MOVABLE_PROGRAM 0x400000
/* The DWARF of so many is decompressed while samples are read. More could take too much memory. */
#define MODULES_PREPARED 16

void binder_init(struct binder *binder, struct profile *profile, struct search *search,
		 struct notices *notices)
{
	*binder = (struct binder){ .profile = profile, .search = search, .notices = notices };
}

void binder_deinit(struct binder *binder)
{
	EACH (bound, binder->modules) {
		code_deinit(&(*bound)->code);
		module_close((*bound)->module);
		free(*bound);
	}
	EACH (bound, binder->mappings)
		free(*bound);
	RELEASE(binder->modules);
	RELEASE(binder->mappings);
	map_deinit(&binder->first_regions);
	map_deinit(&binder->known_files);
}

static const struct recording *recording_of(const struct binder *binder,
					    const struct mapping *mapping)
{
	return &binder->profile->recordings.at[mapping->recording];
}

/* A recording from outside can have many programs. PROGRAM is taken for one of another name only on
 * proof, since the layouts of small programs are all alike. */
static bool may_be_given_program(const struct binder *binder, const struct mapping *mapping)
{
	const char *program = binder->search->program;

	return mapping->is_program &&
	       (!recording_of(binder, mapping)->capture ||
		(program && root_names_alike(path_name(program), path_name(mapping->path))));
}

struct evidence binder_evidence(const struct binder *binder, const struct mapping *mapping)
{
	const struct recording *recording = recording_of(binder, mapping);

	return (struct evidence){ .path = mapping->path,
				  .machine = recording->machine,
				  .word_size = recording->word_size,
				  .is_program = may_be_given_program(binder, mapping),
				  .build_id = mapping->build_id,
				  .has_fingerprint = mapping->has_fingerprint,
				  .fingerprint = mapping->fingerprint,
				  .start = mapping->start,
				  .size = mapping->end - mapping->start,
				  .offset = mapping->offset,
				  .file_end = mapping->file_end,
				  .returns = mapping->returns,
				  .leaves = mapping->leaves };
}

/* The kernel's vdso has no file, so the profile carries it. */
static struct module_files open_image(const struct mapping *mapping)
{
	struct module_files files = { .verdict = { IDENTITY_VERIFIED, "in the profile" } };
	uint8_t image[JOURNAL_MAX_IMAGE] = { 0 };
	struct error err;

	if (elf_has_magic(mapping->image) && mapping->image.size <= sizeof(image)) {
		memcpy(image, mapping->image.data, mapping->image.size);
		files.binary = elf_file_open_bytes(mapping->path,
						   (struct bytes){ image, sizeof(image) }, &err);
	}
	return files;
}

static bool same_identity(const struct evidence *a, const struct evidence *b)
{
	if (a->build_id.size || b->build_id.size)
		return bytes_equal(a->build_id, b->build_id);
	return a->has_fingerprint && b->has_fingerprint && a->fingerprint == b->fingerprint;
}

static bool same_outcome(const struct module_files *a, const struct module_files *b)
{
	return a->verdict.identity == b->verdict.identity && a->refused == b->refused &&
	       (a->binary && b->binary ? bytes_equal(a->binary->bytes, b->binary->bytes)
				       : a->binary == b->binary && !a->debug && !b->debug);
}

/* The processes of one board ran side by side, so their files are not builds of each other. */
static bool ran_together(const struct recording *a, const struct recording *b)
{
	return a == b || (a->capture && b->capture && a->is_base == b->is_base);
}

/* In a base profile, the program counts as another build of the program whatever its name, unless
 * that is of a whole board. */
static bool is_other_build(const struct binder *binder, const struct bound_module *other,
			   const struct mapping *mapping)
{
	const struct recording *recording = recording_of(binder, mapping);
	const struct capture *capture = capture_of_recording(binder->profile, recording);
	const bool is_base_program =
		recording->is_base && mapping->is_program && !(capture && capture->is_whole_board);

	return !ran_together(&binder->profile->recordings.at[other->recording], recording) &&
	       (root_names_alike(path_name(other->path), path_name(mapping->path)) ||
		(is_base_program && other->is_program));
}

/* Counts the other builds of this module in earlier recordings. */
static unsigned count_builds(const struct binder *binder, const struct mapping *mapping)
{
	unsigned count = 0;

	EACH (each, binder->modules)
		if (is_other_build(binder, *each, mapping))
			count = MAX(count, (*each)->build + 1);
	return count;
}

/* If a run has several programs, a renamed one is most likely the PROGRAM that the user gave. */
static int likeness(const struct binder *binder, const struct bound_module *other,
		    const struct mapping *mapping)
{
	const struct elf_file *binary = other->files->binary;
	const char *program = binder->search->program;

	if (other->path == mapping->path)
		return 4;
	if (root_names_alike(path_name(other->path), path_name(mapping->path)))
		return 3;
	return binary && program && strcmp(binary->path, program) == 0 ? 2 : 1;
}

static const char *counterpart_of(const struct binder *binder, const struct mapping *mapping)
{
	const char *path = mapping->path;
	int best = 0;

	if (!recording_of(binder, mapping)->is_base)
		return path;
	EACH (each, binder->modules) {
		if (!is_other_build(binder, *each, mapping) ||
		    likeness(binder, *each, mapping) <= best)
			continue;
		best = likeness(binder, *each, mapping);
		path = (*each)->original->counterpart;
	}
	return path;
}

/* With no file to compare, only the profile can say that two mappings are of one build. */
static bool same_build(const struct bound_module *bound, const struct mapping *mapping,
		       const char *build_id)
{
	const bool has_identity = mapping->build_id.size || mapping->has_fingerprint;

	return bound->build_id == build_id || mapping->is_region ||
	       (!has_identity && bound->recording == mapping->recording &&
		bound->inode == mapping->inode);
}

/* A copy of a file that was kept under another name, as for a base profile, is still that build. */
static const struct bound_module *original_of(const struct binder *binder,
					      const struct bound_module *bound)
{
	const bool has_identity = bound->evidence.build_id.size ||
				  bound->evidence.has_fingerprint || module_file(bound->module);

	EACH (each, binder->modules)
		if (has_identity && (*each)->build_id == bound->build_id &&
		    (*each)->recording != bound->recording)
			return (*each)->original;
	return bound;
}

static enum module_source source_of(const struct binder *binder, const struct mapping *mapping)
{
	const struct capture *capture =
		capture_of_recording(binder->profile, recording_of(binder, mapping));

	if (recording_of(binder, mapping)->stop.record.flags & STOP_FROM_CORE)
		return SOURCE_CORE;
	return !capture ? SOURCE_PROCESS : capture->is_perf_data ? SOURCE_PERF : SOURCE_RECORDER;
}

static struct bound_module *find_module(struct binder *binder, const struct mapping *mapping)
{
	struct evidence evidence = binder_evidence(binder, mapping);
	struct module_files files;

	EACH (bound, binder->modules)
		if ((*bound)->path == mapping->path &&
		    same_identity(&(*bound)->evidence, &evidence))
			return *bound;
	if (mapping->is_region)
		files = open_image(mapping);
	else
		locate_module(binder->search, &evidence, &files, binder->notices);

	const char *build_id = builds_identify(mapping, &files, &binder->profile->pool);

	/* With no build id or fingerprint, it is the same module if the search finds the same file.
	 */
	EACH (bound, binder->modules) {
		if ((*bound)->path == mapping->path && same_outcome((*bound)->files, &files) &&
		    same_build(*bound, mapping, build_id)) {
			module_files_deinit(&files);
			return *bound;
		}
	}

	struct module *module = module_open(files, binder->search, binder->notices);
	struct bound_module *bound = allocate(1, sizeof(*bound));

	*bound = (struct bound_module){ .index = (uint32_t)binder->modules.count,
					.path = mapping->path,
					.is_program = mapping->is_program,
					.is_region = mapping->is_region,
					.is_in_container = true,
					.source = source_of(binder, mapping),
					.recording = mapping->recording,
					.build = count_builds(binder, mapping),
					.counterpart = counterpart_of(binder, mapping),
					.build_id = build_id,
					.inode = mapping->inode,
					.evidence = evidence,
					.module = module,
					.files = module_files(module),
					.code = code_of(module) };
	bound->original = original_of(binder, bound);
	*PUSH(binder->modules) = bound;
	if (bound->index < MODULES_PREPARED)
		module_prepare_dwarf(module);
	return bound;
}

/* Thousands of processes can map one file that has no build id, and one search does for all. The
 * address is evidence only against a program that must lie where it was linked. */
static struct bound_module *module_of_outside(struct binder *binder, const struct mapping *mapping)
{
	const struct recording *recording = recording_of(binder, mapping);
	const uint64_t key[] = { (uintptr_t)mapping->path,
				 (uintptr_t)mapping->build_id.data,
				 (uintptr_t)mapping->image.data,
				 mapping->has_fingerprint,
				 mapping->fingerprint,
				 mapping->offset,
				 mapping->end - mapping->start,
				 mapping->inode,
				 recording->machine };
	union map_value *slot =
		map_slot(&binder->known_files,
			 (uintptr_t)pool_intern_bytes(&binder->profile->pool, key, sizeof(key)),
			 recording->is_base);
	const struct bound_module *known = slot->pointer;

	if (!known || (known->files->binary && known->files->binary->type == ET_EXEC &&
		       known->evidence.start != mapping->start))
		slot->pointer = find_module(binder, mapping);
	return slot->pointer;
}

static const struct region *first_region_like(struct binder *binder, const struct mapping *mapping,
					      struct bound_mapping *bound)
{
	const uint64_t key[] = { mapping->start - bound->region.bias, mapping->end - mapping->start,
				 (uintptr_t)mapping->image.data, bound->region.has_entry };

	/* Regions with no file and no image have only their name in common. */
	if (mapping->is_region && !mapping->image.size)
		return &bound->region;

	union map_value *slot =
		map_slot(&binder->first_regions, (uintptr_t)bound->module,
			 (uintptr_t)pool_intern_bytes(&binder->profile->pool, key, sizeof(key)));

	return slot->pointer = slot->pointer ? slot->pointer : &bound->region;
}

static bool is_64_bit(const struct profile *profile, uint32_t recording)
{
	bool is = profile->recordings.at[recording].word_size == 8;

	if (profile->recordings.at[recording].capture)
		return is;
	EACH (mapping, profile->mappings)
		is |= mapping->recording == recording && mapping->start > UINT32_MAX;
	return is;
}

/* The kernel loads a position-independent program at 4 MiB or more, and on a 64-bit processor past
 * 4 GiB. A program below that lies where it was linked. */
static const uint64_t *recorded_vaddr(const struct profile *profile, const struct mapping *mapping)
{
	if (mapping->has_vaddr)
		return &mapping->vaddr;
	return mapping->is_program && mapping->start >= LOWEST_FIXED_PROGRAM &&
			       (mapping->start < LOWEST_MOVABLE_PROGRAM ||
				(mapping->start <= UINT32_MAX &&
				 is_64_bit(profile, mapping->recording)))
		       ? &mapping->start
		       : NULL;
}

struct bound_mapping *binder_bind(struct binder *binder, uint32_t index)
{
	while (binder->mappings.count <= index)
		(void)PUSH(binder->mappings);
	if (binder->mappings.at[index])
		return binder->mappings.at[index];

	const struct mapping *mapping = &binder->profile->mappings.at[index];
	struct bound_mapping *bound = allocate(1, sizeof(*bound));
	const struct recording *recording = recording_of(binder, mapping);
	struct bound_module *owner = recording->capture ? module_of_outside(binder, mapping)
							: find_module(binder, mapping);
	const struct module *module = owner->module;
	const char *name = path_name(mapping->path);
	bool is_loader = starts_with(name, "ld-") || starts_with(name, "ld.so");
	uint64_t vaddr =
		module_mapping_vaddr(module, mapping->offset, mapping->end - mapping->start,
				     recorded_vaddr(binder->profile, mapping));

	owner->is_in_container &= (recording->process_flags & PROCESS_OWN_MOUNTS) != 0;
	bound->module = owner;
	bound->region = (struct region){ .start = mapping->start,
					 .bias = mapping->start - vaddr,
					 .code = module_file(module) ? &owner->code : NULL,
					 .image = mapping->image,
					 .has_entry = mapping->is_program || is_loader,
					 .is_loader = is_loader,
					 .is_vdso = strcmp(mapping->path, "[vdso]") == 0,
					 .is_vectors = strcmp(mapping->path, "[vectors]") == 0,
					 .id = index };
	bound->region.first = first_region_like(binder, mapping, bound);
	return binder->mappings.at[index] = bound;
}
