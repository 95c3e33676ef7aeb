/* A bundle: profiles and the files that they need, in one gzipped tar archive.
 * docs/file-format.md describes it. */
#pragma once

#include <zlib.h>

#include "sysroot/search.h"

struct bundle {
	byte_buffer archive;
	VECTOR(struct bytes) profiles; /* Inside `archive`. */
	VECTOR(char *) names;          /* The file name of each profile. */
	struct bytes kallsyms;         /* For a perf.data. It is inside `archive`, or empty. */
	char *directory;               /* A temporary one, which holds its files. */
	VECTOR(char *) made;
};

bool bundle_has_magic(struct bytes contents);

/* Extracts the bundle, and adds its files to the search. It must be closed even if this fails. */
bool bundle_open(struct bundle *bundle, const char *path, struct bytes contents,
		 struct search *search, struct notices *notices, struct error *err);
void bundle_close(struct bundle *bundle);

enum bundle_member {
	BUNDLE_PROFILE,
	BUNDLE_FILE,
	BUNDLE_KALLSYMS,
	BUNDLE_PATH, /* The board path of the file that follows. */
};

struct bundle_writer {
	gzFile out;
	unsigned members;
};

/* Creates the file, which must not exist. Returns false, with errno set, on failure. */
bool bundle_create(struct bundle_writer *writer, const char *path);

/* Both return false if a write fails. bundle_finish() closes the file even then. */
bool bundle_add(struct bundle_writer *writer, enum bundle_member kind, const char *name,
		struct bytes contents);
bool bundle_finish(struct bundle_writer *writer);
