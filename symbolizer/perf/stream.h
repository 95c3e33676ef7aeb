/* The records of a perf.data in the order of the file, with the compressed ones unpacked. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"
#include "perf/format.h"

enum perf_stop {
	PERF_STOP_NONE,
	PERF_STOP_CUT,      /* The data ends inside a record. */
	PERF_STOP_DAMAGED,  /* A record's header is impossible, so the next cannot be found. */
	PERF_STOP_BAD_ZSTD, /* Likewise, in or because of compressed data. */
	PERF_STOP_NO_ZSTD,  /* This build cannot decompress. */
};

/* Set `in`, with its offset at the first record, and `file`. Leave the rest zero. */
struct perf_stream {
	struct cursor in;
	const struct file_contents
		*file; /* Its memory is released as it is read. It may be null. */
	enum perf_stop stop;
	size_t record_at; /* The offset of the last record, or of the one that stopped it. */
	/* The last record is not in the file's own bytes, and lasts only until the next call. */
	bool is_unpacked;
	/* The rest is private. */
	size_t released_at;
	void *zstd;
	struct bytes packed;
	bool may_yield_more;
	byte_buffer plain;
	size_t plain_used;
};

/* Returns false at the end, or else when `stop` is set. */
bool perf_stream_next(struct perf_stream *stream, struct perf_record *record);

void perf_stream_deinit(struct perf_stream *stream);
