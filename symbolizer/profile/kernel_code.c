#include "profile/kernel_code.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "profile/kernel.h"
#include "profile/kernel_entries.h"
#include "shared/kallsyms.h"

/* How a chain came to have an address. */
enum link {
	LINK_LEAF,
	LINK_RETURN,
	LINK_INTERRUPTED, /* It follows the entry of an interrupt or a fault. */
};

/* So many chains must contradict --kallsyms, for each that agrees, before it is dropped. */
#define ODDS 8
#define RIGHT_FILE "Give a copy of /proc/kallsyms from the board that was recorded"

struct known_address {
	uint32_t location;
	struct kernel_role role;
};

_Static_assert(sizeof(struct known_address) == sizeof(union map_value), "it is kept in a map");

void kernel_code_init(struct kernel_code *code, struct profile *profile, struct notices *notices,
		      const char *path, const struct kernel_file *file)
{
	*code = (struct kernel_code){ .profile = profile,
				      .notices = notices,
				      .path = path,
				      .file = file,
				      .mapping = NO_MAPPING };
}

/* Functions that overlap compare as equal. */
static int by_range(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

void kernel_code_name(struct kernel_code *code, uint64_t start, uint64_t size, const char *name,
		      const char *module)
{
	struct pool *pool = &code->profile->pool;
	const struct kernel_function added = { start, start + size, pool_intern(pool, name),
					       pool_intern(pool, module) };

	if (added.end <= start)
		return;
	map_deinit(&code->locations);
	for (void **node; (node = tfind(&added, &code->functions, by_range));) {
		void *old = *node;

		tdelete(old, &code->functions, by_range);
		free(old);
	}
	if (!*name)
		return;

	struct kernel_function *kept = allocate(1, sizeof(*kept));

	*kept = added;
	if (!tsearch(kept, &code->functions, by_range))
		out_of_memory();
	code->has_own_names |= strcmp(module, "bpf") != 0;
}

void kernel_code_map(struct kernel_code *code, const char *path, uint64_t start, uint64_t size,
		     uint64_t offset)
{
	map_deinit(&code->locations);
	kernel_layout_map(&code->layout, &code->profile->pool, path, start, size, offset);
}

/* All that describes the kernel comes before its first sample. */
static void begin(struct kernel_code *code, const struct recording *recording)
{
	const struct capture capture = recording->capture
					       ? code->profile->captures.at[recording->capture - 1]
					       : (struct capture){ 0 };
	struct error why;

	code->mapping = kernel_add_mapping(code->profile, recording);
	code->is_perf_data = capture.is_perf_data;
	if (!code->file || (code->has_own_names && !code->is_perf_data))
		return;
	if (!kernel_layout_fit(&code->layout, code->file, capture.release, &why))
		notice(code->notices,
		       "%s: %s is of another kernel, so it is not used: %s. " RIGHT_FILE,
		       code->path, code->file->path, why.text);
}

static bool find(const struct kernel_code *code, uint64_t address, struct kernel_function *found)
{
	const struct kernel_function wanted = { .start = address, .end = address + 1 };
	void **node = tfind(&wanted, &code->functions, by_range);

	if (node)
		*found = *(const struct kernel_function *)*node;
	return node || kernel_layout_find(&code->layout, address, found);
}

/* A call that never returns can be a function's last instruction, so a return address is looked up
 * as the one before it. */
static bool find_frame(const struct kernel_code *code, uint64_t pc, enum link link,
		       struct kernel_function *found)
{
	const bool is_found = find(code, pc, found);

	if (link == LINK_LEAF || (is_found && (found->start < pc || link == LINK_INTERRUPTED ||
					       kernel_role_of(found->name).is_return_label)))
		return is_found;
	return link == LINK_RETURN && find(code, pc - 1, found);
}

static bool has_names(const struct kernel_code *code)
{
	return code->layout.file || code->has_own_names;
}

/* Null if the whole kernel has no names. One row for it then says more than one for each address.
 */
static const char *unknown_name(struct kernel_code *code, uint64_t pc)
{
	struct pool *pool = &code->profile->pool;
	const struct kernel_region *region = kernel_layout_module(&code->layout, pc);

	code->unknown_addresses++;
	if (!has_names(code))
		return NULL;
	if (!region)
		return pool_format(pool, KERNEL_MODULE "+0x%" PRIx64, pc);
	code->unnamed_module = region->module;
	return pool_format(pool, "[%s]+0x%" PRIx64, region->module, pc - region->start);
}

static struct known_address add_location(struct kernel_code *code, uint64_t pc, enum link link)
{
	struct profile *profile = code->profile;
	const struct location location = {
		.mapping = code->mapping, .is_return = link == LINK_RETURN, .pc = pc, .vaddr = pc
	};
	struct kernel_function function;
	const bool is_named = find_frame(code, pc, link, &function);
	const char *name =
		is_named ? pool_intern(&profile->pool, function.name) : unknown_name(code, pc);
	const struct given_frame frame = { .name = name,
					   .system_name =
						   is_named && *function.module
							   ? pool_format(&profile->pool, "%s [%s]",
									 name, function.module)
							   : name };

	code->addresses++;
	return (struct known_address){ name ? profile_given_location(profile, location, &frame, 1)
					    : profile_location(profile, location),
				       kernel_role_of(is_named ? name : "") };
}

static struct known_address location_of(struct kernel_code *code, uint64_t pc, enum link link)
{
	bool is_new;
	union map_value *slot = map_insert(&code->locations, pc, link, &is_new);
	struct known_address known;

	if (is_new) {
		known = add_location(code, pc, link);
		memcpy(slot, &known, sizeof(known));
	}
	memcpy(&known, slot, sizeof(known));
	return known;
}

/* The unwinder of a 32-bit ARM kernel misreads a frame that is half built. It stops at the first
 * word that is no code, but gives that word too. */
static bool is_stray_word(const struct kernel_code *code, uint64_t pc)
{
	struct kernel_function function;

	return pc <= UINT32_MAX && has_names(code) &&
	       !find_frame(code, kallsyms_plain_address(pc), LINK_RETURN, &function) &&
	       !kernel_layout_module(&code->layout, pc);
}

uint32_t kernel_code_extend(struct kernel_code *code, const struct recording *recording,
			    uint32_t stack, const uint64_t *pcs, size_t depth)
{
	uint32_t locations[JOURNAL_MAX_KERNEL_DEPTH];
	enum link link = LINK_LEAF;
	struct kernel_role callee = { 0 };
	size_t count = 0;

	if (depth && code->mapping == NO_MAPPING)
		begin(code, recording);
	if (depth > 1 && is_stray_word(code, pcs[depth - 1]))
		depth--;
	for (size_t i = 0; i < depth && count < COUNT_OF(locations); i++) {
		const uint64_t pc = kallsyms_plain_address(pcs[i]);

		/* Some of the kernel's unwinders end a chain with 0 or -1. */
		if (i && (!pc || pc >= PC_FIRST_MARKER))
			continue;

		const struct known_address known = location_of(code, pc, link);

		/* A leaf with no frame yet can hide its own caller, so it proves nothing. */
		if (known.role.calls && count > 1 && link == LINK_RETURN)
			++*(known.role.calls == callee.called_by ? &code->agreeing
								 : &code->contradicting);
		locations[count++] = known.location;
		callee = known.role;
		link = callee.is_exception_entry ? LINK_INTERRUPTED : LINK_RETURN;
	}
	while (count--)
		stack = profile_stack(code->profile, stack, locations[count]);
	return stack;
}

static void advise(const struct kernel_code *code)
{
	const struct kernel_file *file = code->layout.file;

	if (!code->file && code->is_perf_data && code->unknown_addresses)
		notice(code->notices,
		       "%s: a perf.data has no names for kernel functions. On the board, run `cat "
		       "/proc/kallsyms > kallsyms` as root, and give that with --kallsyms",
		       code->path);
	if (!file)
		return;
	if (code->unnamed_module)
		notice(code->notices,
		       "%s: %s does not have the kernel module %s where it was then, so its code "
		       "has "
		       "no names. That takes a copy of /proc/kallsyms from the same boot",
		       code->path, file->path, code->unnamed_module);
	else if (code->unknown_addresses > code->addresses / 2)
		notice(code->notices,
		       "%s: most of its kernel addresses are not in %s, which may be of another "
		       "kernel or boot",
		       code->path, file->path);
	if (!code->layout.reference)
		notice(code->notices,
		       "%s: it does not say where the kernel lay, so %s could not be checked. The "
		       "names are right only if that is from the same kernel and, if its address "
		       "is "
		       "random, the same boot",
		       code->path, file->path);
}

static void drop_names(const struct kernel_code *code)
{
	notice(code->notices,
	       "%s: %s is of another kernel, so it is not used: by its names, the kernel's entry "
	       "code calls functions that it never calls. " RIGHT_FILE,
	       code->path, code->file->path);
	EACH (location, code->profile->locations)
		location->is_given &= location->mapping != code->mapping;
}

void kernel_code_finish(struct kernel_code *code)
{
	if (code->layout.file && code->contradicting >= ODDS * (code->agreeing + 1))
		drop_names(code);
	else
		advise(code);
	tdestroy(code->functions, free);
	map_deinit(&code->locations);
	kernel_layout_deinit(&code->layout);
}
