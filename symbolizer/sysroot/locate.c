#include "sysroot/locate.h"

#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "sysroot/candidates.h"
#include "sysroot/debuginfod.h"

struct hunt {
	struct search *search;
	const struct evidence *evidence;
	struct located *located;
	struct notices *notices;
	string_list paths; /* Waiting to be tried. */
	struct map tried;
	struct elf_file *mismatch; /* The first that was refused as another build. */
	const char *link_name;
	uint32_t link_crc;
};

static void note(struct hunt *hunt, const char *path, const char *outcome)
{
	*PUSH(hunt->located->attempts) = (struct attempt){ path, outcome };
}

/* Null if it cannot be opened, or was tried before in this `role`. */
static struct elf_file *open_once(struct hunt *hunt, const char *path, unsigned role)
{
	union map_value *slot =
		map_slot(&hunt->tried, (uintptr_t)pool_intern(&hunt->search->pool, path), role);
	struct error err;

	if (slot->number)
		return NULL;
	slot->number = 1;

	struct elf_file *file = elf_file_open(path, &err);

	if (!file)
		note(hunt, path, pool_intern(&hunt->search->pool, err.text));
	return file;
}

/* A file that was tried on the off chance is not worth a word if it fails. */
static bool was_meant(const struct hunt *hunt, const char *path)
{
	return root_names_alike(path_name(path), path_name(hunt->evidence->path)) ||
	       (hunt->evidence->is_program && path == hunt->search->program);
}

static void refuse(struct hunt *hunt, const char *path, struct elf_file *file,
		   struct verdict verdict)
{
	struct located *located = hunt->located;
	bool better = !located->refused || verdict.identity < located->verdict.identity;

	note(hunt, path, pool_format(&hunt->search->pool, "refused: %s", verdict.reason));
	/* The user must hear that the program they named is not the one used. */
	if (hunt->evidence->is_program && path == hunt->search->program)
		located->program_refusal = verdict.reason;
	if (!located->binary && better && was_meant(hunt, path)) {
		located->verdict = verdict;
		located->refused = path;
		if (verdict.identity == IDENTITY_MISMATCHED && file->has_code) {
			elf_file_close(hunt->mismatch);
			hunt->mismatch = file;
			return;
		}
	}
	elf_file_close(file);
}

static void try_binary(struct hunt *hunt, const char *path)
{
	struct located *located = hunt->located;
	struct elf_file *file = open_once(hunt, path, 0);

	if (!file)
		return;

	struct verdict verdict = identity_judge(file, hunt->evidence, &hunt->search->pool);

	if (verdict.identity >= IDENTITY_MISMATCHED) {
		refuse(hunt, path, file, verdict);
	} else if (!file->has_code ||
		   (located->binary && verdict.identity >= located->verdict.identity)) {
		elf_file_close(file);
	} else {
		note(hunt, path, pool_format(&hunt->search->pool, "chosen: %s", verdict.reason));
		elf_file_close(located->binary);
		located->binary = file;
		located->verdict = verdict;
		located->refused = NULL;
	}
}

static void try_binaries(struct hunt *hunt)
{
	EACH (path, hunt->paths)
		if (hunt->located->verdict.identity != IDENTITY_VERIFIED)
			try_binary(hunt, *path);
}

static void add_download(struct hunt *hunt, struct bytes build_id, bool debug_file)
{
	const char *path =
		hunt->search->debuginfod && build_id.size
			? debuginfod_fetch(build_id, debug_file, &hunt->search->pool, hunt->notices)
			: NULL;

	if (path)
		*PUSH(hunt->paths) = path;
}

static void find_binary(struct hunt *hunt)
{
	struct located *located = hunt->located;

	candidates_near(hunt->search, hunt->evidence, &hunt->paths);
	try_binaries(hunt);
	if (!located->binary)
		candidates_deep(hunt->search, path_name(hunt->evidence->path), false, &hunt->paths);
	try_binaries(hunt);
	if (!located->binary)
		add_download(hunt, hunt->evidence->build_id, false);
	try_binaries(hunt);
	if (!located->binary && hunt->mismatch && hunt->search->accept_mismatch) {
		located->binary = hunt->mismatch;
		hunt->mismatch = NULL;
	}
}

static bool same_code(const struct elf_file *a, const struct elf_file *b)
{
	uint32_t left, right;

	return identity_fingerprint(a, identity_segment(a, 0, UINT64_MAX), &left) &&
	       identity_fingerprint(b, identity_segment(b, 0, UINT64_MAX), &right) && left == right;
}

/* Why `file` belongs to the binary, or null. */
static const char *debug_proof(const struct hunt *hunt, const struct elf_file *file,
			       struct bytes build_id)
{
	const struct elf_file *binary = hunt->located->binary;

	if (build_id.size && file->build_id.size)
		return bytes_equal(file->build_id, build_id) &&
				       (!hunt->evidence->word_size ||
					file->word_size == hunt->evidence->word_size)
			       ? "same build id"
			       : NULL;
	if (!binary || file->machine != binary->machine)
		return NULL;
	if (same_code(file, binary))
		return "same code";
	return hunt->link_name && crc32_z(0, file->bytes.data, file->bytes.size) == hunt->link_crc
		       ? "same CRC as the debuglink"
		       : NULL;
}

static enum richness richness_found(const struct located *located)
{
	return MAX(elf_richness(located->binary), elf_richness(located->debug));
}

static void try_debug_files(struct hunt *hunt, struct bytes build_id)
{
	struct located *located = hunt->located;

	EACH (path, hunt->paths) {
		struct elf_file *file =
			richness_found(located) < RICH_IN_DWARF ? open_once(hunt, *path, 1) : NULL;
		bool adds = elf_richness(file) > richness_found(located);
		const char *proof = file && adds ? debug_proof(hunt, file, build_id) : NULL;

		if (proof) {
			note(hunt, *path,
			     pool_format(&hunt->search->pool, "chosen as debug file: %s", proof));
			elf_file_close(located->debug);
			located->debug = file;
			continue;
		}
		if (adds)
			note(hunt, *path, "refused as debug file: it is of another build");
		elf_file_close(file);
	}
	hunt->paths.count = 0;
}

static void read_debug_link(struct hunt *hunt, const struct elf_file *binary)
{
	struct cursor in = elf_section_cursor(binary, ".gnu_debuglink");
	const char *name = cursor_string(&in);

	cursor_bytes(&in, -in.offset & 3);
	hunt->link_crc = (uint32_t)cursor_unsigned(&in, 4);
	hunt->link_name = in.bad || !*name ? NULL : name;
}

/* The paths that were listed for the binary are still waiting: one may be its unstripped twin. */
static void find_debug(struct hunt *hunt)
{
	struct search *search = hunt->search;
	const struct elf_file *binary = hunt->located->binary;
	struct bytes build_id = binary ? binary->build_id : hunt->evidence->build_id;
	const char *name = path_name(hunt->evidence->path);

	if (elf_richness(binary) == RICH_IN_DWARF || (!binary && !build_id.size))
		return;
	if (binary)
		read_debug_link(hunt, binary);

	const char *names[] = { hunt->link_name, pool_format(&search->pool, "%s.debug", name),
				name };
	string_list twins = hunt->paths;

	hunt->paths = (string_list){ 0 };
	candidates_by_id(search, build_id, ".debug", &hunt->paths);
	for (size_t i = !hunt->link_name; i < COUNT_OF(names); i++)
		candidates_debug(search, hunt->evidence->path, binary ? binary->path : NULL,
				 names[i], &hunt->paths);
	EACH (twin, twins)
		*PUSH(hunt->paths) = *twin;
	RELEASE(twins);
	try_debug_files(hunt, build_id);
	for (size_t i = !hunt->link_name;
	     i + 1 < COUNT_OF(names) && richness_found(hunt->located) < RICH_IN_DWARF; i++)
		candidates_deep(search, path_name(names[i]), true, &hunt->paths);
	try_debug_files(hunt, build_id);
	if (richness_found(hunt->located) < RICH_IN_DWARF)
		add_download(hunt, build_id, true);
	try_debug_files(hunt, build_id);
}

static void hunt_deinit(struct hunt *hunt)
{
	elf_file_close(hunt->mismatch);
	RELEASE(hunt->paths);
	map_deinit(&hunt->tried);
}

void locate_module(struct search *search, const struct evidence *evidence, struct located *located,
		   struct notices *notices)
{
	struct hunt hunt = {
		.search = search, .evidence = evidence, .located = located, .notices = notices
	};

	*located = (struct located){ .verdict = { IDENTITY_MISSING, "not found" } };
	find_binary(&hunt);
	find_debug(&hunt);
	if (!located->binary && located->debug) {
		located->verdict =
			(struct verdict){ IDENTITY_VERIFIED, "same build id; debug file only" };
		located->refused = NULL;
	}
	hunt_deinit(&hunt);
}

void locate_debug_file(struct search *search, const char *path, struct located *located,
		       struct notices *notices)
{
	const struct evidence evidence = { .path = path, .word_size = located->binary->word_size };
	struct hunt hunt = {
		.search = search, .evidence = &evidence, .located = located, .notices = notices
	};

	candidates_near(search, &evidence, &hunt.paths);
	find_debug(&hunt);
	hunt_deinit(&hunt);
}

static struct elf_file *try_companions(struct hunt *hunt, struct bytes build_id)
{
	EACH (path, hunt->paths) {
		struct elf_file *file = open_once(hunt, *path, 0);

		if (file && (!build_id.size || bytes_equal(file->build_id, build_id))) {
			note(hunt, *path, "chosen: the debug data refers to it");
			*PUSH(hunt->located->companions) = file;
			return file;
		}
		if (file)
			note(hunt, *path, "refused: it is of another build");
		elf_file_close(file);
	}
	return NULL;
}

struct elf_file *locate_companion(struct search *search, struct located *located,
				  const struct elf_file *owner, const char *path,
				  struct bytes build_id, struct notices *notices)
{
	struct hunt hunt = { .search = search, .located = located, .notices = notices };
	struct elf_file *file = NULL;

	for (int stage = 0; stage < 3 && !file; stage++) {
		if (stage == 0) {
			candidates_companion(search, owner->path, path, &hunt.paths);
			candidates_by_id(search, build_id, ".debug", &hunt.paths);
		} else if (stage == 1) {
			candidates_deep(search, path_name(path), !build_id.size, &hunt.paths);
		} else {
			add_download(&hunt, build_id, true);
		}
		file = try_companions(&hunt, build_id);
	}
	hunt_deinit(&hunt);
	return file;
}

void located_deinit(struct located *located)
{
	elf_file_close(located->binary);
	elf_file_close(located->debug);
	EACH (file, located->companions)
		elf_file_close(*file);
	RELEASE(located->companions);
	RELEASE(located->attempts);
}
