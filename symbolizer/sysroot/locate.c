#include "sysroot/locate.h"

#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "sysroot/candidates.h"
#include "sysroot/contents.h"
#include "sysroot/debuginfod.h"

struct lookup {
	struct search *search;
	const struct evidence *evidence;
	struct module_files *located;
	struct notices *notices;
	string_list paths; /* Waiting to be tried. */
	struct map tried;
	struct elf_file *mismatch; /* The first that was refused as another build. */
	bool has_rival; /* Other code fits the evidence as well as the chosen binary does. */
	const char *link_name;
	uint32_t link_crc;
};

enum role {
	ROLE_BINARY,
	ROLE_DEBUG_FILE,
	ROLE_COMPANION,
};

static void log_attempt(struct lookup *lookup, const char *path, const char *outcome)
{
	*PUSH(lookup->located->attempts) = (struct attempt){ path, outcome };
}

/* Null if it cannot be opened, or was tried before in this `role`. */
static struct elf_file *open_once(struct lookup *lookup, const char *path, enum role role)
{
	struct error err;

	if (!map_add(&lookup->tried, (uintptr_t)pool_intern(&lookup->search->pool, path), role))
		return NULL;

	struct elf_file *file = elf_file_open(path, &err);

	if (!file)
		log_attempt(lookup, path, pool_intern(&lookup->search->pool, err.text));
	return file;
}

/* Whether the user probably meant this file to be the module. Only then is a refusal reported. */
static bool was_meant(const struct lookup *lookup, const char *path)
{
	return root_names_alike(path_name(path), path_name(lookup->evidence->path)) ||
	       (lookup->evidence->is_program && path == lookup->search->program);
}

static void refuse(struct lookup *lookup, const char *path, struct elf_file *file,
		   struct verdict verdict)
{
	struct module_files *located = lookup->located;
	bool better = !located->refused || verdict.identity < located->verdict.identity;

	log_attempt(lookup, path,
		    pool_format(&lookup->search->pool, "refused: %s", verdict.reason));
	/* The user must hear that the program they named is not the one used. */
	if (lookup->evidence->is_program && path == lookup->search->program)
		located->program_refusal = verdict.reason;
	if (!located->binary && better && was_meant(lookup, path)) {
		located->verdict = verdict;
		located->refused = path;
		if (verdict.identity == IDENTITY_MISMATCHED && file->has_code) {
			elf_file_close(lookup->mismatch);
			lookup->mismatch = file;
			return;
		}
	}
	elf_file_close(file);
}

static bool same_code(const struct elf_file *a, const struct elf_file *b)
{
	uint32_t left, right;

	return identity_fingerprint(a, identity_segment(a, 0, UINT64_MAX), &left) &&
	       identity_fingerprint(b, identity_segment(b, 0, UINT64_MAX), &right) && left == right;
}

static void try_binary(struct lookup *lookup, const char *path)
{
	struct module_files *located = lookup->located;
	struct elf_file *file = open_once(lookup, path, ROLE_BINARY);

	if (!file)
		return;

	struct verdict verdict = identity_judge(file, lookup->evidence, &lookup->search->pool);

	if (verdict.identity >= IDENTITY_MISMATCHED) {
		refuse(lookup, path, file, verdict);
	} else if (!file->has_code ||
		   (located->binary && verdict.identity >= located->verdict.identity)) {
		lookup->has_rival |= file->has_code && !same_code(file, located->binary);
		elf_file_close(file);
	} else {
		log_attempt(lookup, path,
			    pool_format(&lookup->search->pool, "chosen: %s", verdict.reason));
		elf_file_close(located->binary);
		located->binary = file;
		located->verdict = verdict;
		located->refused = NULL;
	}
}

static void try_binaries(struct lookup *lookup)
{
	EACH (path, lookup->paths)
		if (lookup->located->verdict.identity != IDENTITY_VERIFIED)
			try_binary(lookup, *path);
}

static void add_download(struct lookup *lookup, struct bytes build_id, bool debug_file)
{
	const char *path = lookup->search->debuginfod && build_id.size
				   ? debuginfod_fetch(build_id, debug_file, &lookup->search->pool,
						      lookup->notices)
				   : NULL;

	if (path)
		*PUSH(lookup->paths) = path;
}

/* The layouts of small files are all alike, so with nothing else the choice would be a guess. */
static void find_by_name(struct lookup *lookup)
{
	struct module_files *located = lookup->located;

	candidates_deep(lookup->search, path_name(lookup->evidence->path), false, &lookup->paths);
	try_binaries(lookup);
	if (!lookup->has_rival || located->verdict.identity != IDENTITY_UNVERIFIED ||
	    lookup->evidence->returns.count)
		return;
	elf_file_close(located->binary);
	located->binary = NULL;
	located->verdict = (struct verdict){
		IDENTITY_MISSING,
		"several different files of that name fit, and none is at its path"
	};
}

static void find_binary(struct lookup *lookup)
{
	struct module_files *located = lookup->located;

	candidates_near(lookup->search, lookup->evidence, &lookup->paths);
	try_binaries(lookup);
	if (!located->binary)
		find_by_name(lookup);
	if (!located->binary)
		contents_find(lookup->search, lookup->evidence, &lookup->paths);
	try_binaries(lookup);
	if (!located->binary)
		add_download(lookup, lookup->evidence->build_id, false);
	try_binaries(lookup);
	if (!located->binary && lookup->mismatch && lookup->search->accept_mismatch) {
		located->binary = lookup->mismatch;
		lookup->mismatch = NULL;
	}
}

/* Returns the proof that `file` is the binary's debug file, or null. */
static const char *debug_proof(const struct lookup *lookup, const struct elf_file *file,
			       struct bytes build_id)
{
	const struct elf_file *binary = lookup->located->binary;

	if (build_id.size && file->build_id.size)
		return bytes_equal(file->build_id, build_id) &&
				       (!lookup->evidence->word_size ||
					file->word_size == lookup->evidence->word_size)
			       ? "same build id"
			       : NULL;
	if (!binary || file->machine != binary->machine)
		return NULL;
	if (same_code(file, binary))
		return "same code";
	return lookup->link_name &&
			       crc32_z(0, file->bytes.data, file->bytes.size) == lookup->link_crc
		       ? "same CRC as the debuglink"
		       : NULL;
}

static enum richness richness_found(const struct module_files *located)
{
	return MAX(elf_richness(located->binary), elf_richness(located->debug));
}

static void try_debug_files(struct lookup *lookup, struct bytes build_id)
{
	struct module_files *located = lookup->located;

	EACH (path, lookup->paths) {
		struct elf_file *file = richness_found(located) < RICH_IN_DWARF
						? open_once(lookup, *path, ROLE_DEBUG_FILE)
						: NULL;
		bool adds = elf_richness(file) > richness_found(located);
		const char *proof = file && adds ? debug_proof(lookup, file, build_id) : NULL;

		if (proof) {
			log_attempt(lookup, *path,
				    pool_format(&lookup->search->pool, "chosen as debug file: %s",
						proof));
			elf_file_close(located->debug);
			located->debug = file;
			continue;
		}
		if (adds)
			log_attempt(lookup, *path, "refused as debug file: it is of another build");
		elf_file_close(file);
	}
	lookup->paths.count = 0;
}

static void read_debug_link(struct lookup *lookup, const struct elf_file *binary)
{
	struct cursor in = elf_section_cursor(binary, ".gnu_debuglink");
	const char *name = cursor_string(&in);

	cursor_bytes(&in, -in.offset & 3);
	lookup->link_crc = (uint32_t)cursor_unsigned(&in, 4);
	lookup->link_name = in.bad || !*name ? NULL : name;
}

static bool is_in_debug_root(const struct search *search, const char *path)
{
	EACH (root, search->roots)
		if (root->for_debug && starts_with(path, root->path) &&
		    path[strlen(root->path)] == '/')
			return true;
	return false;
}

/* The candidates for the binary are tried again here, as one may be an unstripped copy of it. */
static void find_debug(struct lookup *lookup)
{
	struct search *search = lookup->search;
	const struct elf_file *binary = lookup->located->binary;
	struct bytes build_id = binary ? binary->build_id : lookup->evidence->build_id;
	const char *name = path_name(lookup->evidence->path);

	if (elf_richness(binary) == RICH_IN_DWARF || (!binary && !build_id.size))
		return;
	if (binary)
		read_debug_link(lookup, binary);

	const char *names[] = { lookup->link_name, pool_format(&search->pool, "%s.debug", name),
				name };
	string_list copies = lookup->paths;

	lookup->paths = (string_list){ 0 };
	candidates_by_id(search, build_id, ".debug", &lookup->paths);
	for (size_t i = !lookup->link_name; i < COUNT_OF(names); i++)
		candidates_debug(search, lookup->evidence->path, binary ? binary->path : NULL,
				 names[i], &lookup->paths);
	EACH (copy, copies)
		*PUSH(lookup->paths) = *copy;
	RELEASE(copies);
	try_debug_files(lookup, build_id);
	for (size_t i = !lookup->link_name;
	     i + 1 < COUNT_OF(names) && richness_found(lookup->located) < RICH_IN_DWARF; i++)
		candidates_deep(search, path_name(names[i]), true, &lookup->paths);
	/* A stripped copy in a store must not hide an unstripped one that lies deep in a root. */
	if (binary && richness_found(lookup->located) < RICH_IN_DWARF &&
	    is_in_debug_root(search, binary->path))
		candidates_deep(search, name, false, &lookup->paths);
	try_debug_files(lookup, build_id);
	if (richness_found(lookup->located) < RICH_IN_DWARF)
		add_download(lookup, build_id, true);
	try_debug_files(lookup, build_id);
}

static void lookup_deinit(struct lookup *lookup)
{
	elf_file_close(lookup->mismatch);
	RELEASE(lookup->paths);
	map_deinit(&lookup->tried);
}

void locate_module(struct search *search, const struct evidence *evidence,
		   struct module_files *located, struct notices *notices)
{
	struct lookup lookup = {
		.search = search, .evidence = evidence, .located = located, .notices = notices
	};

	*located = (struct module_files){ .verdict = { IDENTITY_MISSING, "not found" } };
	find_binary(&lookup);
	find_debug(&lookup);
	if (!located->binary && located->debug) {
		located->verdict =
			(struct verdict){ IDENTITY_VERIFIED, "same build id; debug file only" };
		located->refused = NULL;
	}
	lookup_deinit(&lookup);
}

void locate_debug_file(struct search *search, const char *path, struct module_files *located,
		       struct notices *notices)
{
	const struct evidence evidence = { .path = path, .word_size = located->binary->word_size };
	struct lookup lookup = {
		.search = search, .evidence = &evidence, .located = located, .notices = notices
	};

	candidates_near(search, &evidence, &lookup.paths);
	find_debug(&lookup);
	lookup_deinit(&lookup);
}

static struct elf_file *try_companions(struct lookup *lookup, struct bytes build_id)
{
	EACH (path, lookup->paths) {
		struct elf_file *file = open_once(lookup, *path, ROLE_COMPANION);

		if (file && (!build_id.size || bytes_equal(file->build_id, build_id))) {
			log_attempt(lookup, *path, "chosen: the debug data refers to it");
			*PUSH(lookup->located->companions) = file;
			return file;
		}
		if (file)
			log_attempt(lookup, *path, "refused: it is of another build");
		elf_file_close(file);
	}
	return NULL;
}

struct elf_file *locate_companion(struct search *search, struct module_files *located,
				  const struct elf_file *owner, const char *path,
				  struct bytes build_id, struct notices *notices)
{
	struct lookup lookup = { .search = search, .located = located, .notices = notices };
	struct elf_file *file = NULL;

	for (int stage = 0; stage < 3 && !file; stage++) {
		if (stage == 0) {
			candidates_companion(search, owner->path, path, &lookup.paths);
			candidates_by_id(search, build_id, ".debug", &lookup.paths);
		} else if (stage == 1) {
			candidates_deep(search, path_name(path), !build_id.size, &lookup.paths);
		} else {
			add_download(&lookup, build_id, true);
		}
		file = try_companions(&lookup, build_id);
	}
	lookup_deinit(&lookup);
	return file;
}

void module_files_deinit(struct module_files *located)
{
	elf_file_close(located->binary);
	elf_file_close(located->debug);
	EACH (file, located->companions)
		elf_file_close(*file);
	RELEASE(located->companions);
	RELEASE(located->attempts);
}
