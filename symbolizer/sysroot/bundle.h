/* A bundle: profiles and the files that they need, in one gzipped tar archive.
 * docs/file-format.md describes it. */
#pragma once

#include <zlib.h>

#include "sysroot/search.h"

struct bundle {
	byte_buffer archive;
	VECTOR(struct bytes) profiles; /* Inside `archive`. */
	char *directory;               /* A temporary one, which holds its files. */
	VECTOR(char *) made;
};

bool bundle_has_magic(struct bytes contents);

/* Unpacks the bundle into zeroed `bundle`, and makes its files the search's. It must be closed
 * even if this fails. */
bool bundle_open(struct bundle *bundle, const char *path, struct bytes contents,
		 struct search *search, struct notices *notices, struct error *err);
void bundle_close(struct bundle *bundle);

enum bundle_member {
	BUNDLE_PROFILE,
	BUNDLE_FILE,
};

/* Set `out` and zero the rest. Each returns false if the write fails. */
struct bundle_writer {
	gzFile out;
	unsigned members;
};

bool bundle_add(struct bundle_writer *writer, enum bundle_member kind, const char *name,
		struct bytes contents);
bool bundle_finish(struct bundle_writer *writer);
