#include "perf/stream.h"

#include <string.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#define UNPACK_STEP (256 << 10)
#define HIGHEST_TYPE 255
#define RECORDS_AHEAD 3
#define CACHE_LINE 64
#define FETCHED_BYTES 512
#define RELEASE_STEP ((size_t)4 << 20)
#define RELEASE_REACH ((size_t)256 << 20)

/* Moves past the record, if it is whole. */
static enum perf_stop take_record(struct cursor *from, struct perf_record *record)
{
	struct cursor in = *from;

	record->type = (uint32_t)cursor_unsigned(&in, 4);
	record->misc = (uint16_t)cursor_unsigned(&in, 2);

	const uint64_t size = cursor_unsigned(&in, 2);

	if (!in.bad && (size < PERF_RECORD_HEADER || !record->type || record->type > HIGHEST_TYPE))
		return PERF_STOP_DAMAGED;
	record->body = cursor_bytes(&in, size - PERF_RECORD_HEADER);

	/* These two have a payload that their size leaves out. */
	struct cursor body = { .bytes = record->body };

	if (record->type == PERF_TRACING_DATA)
		cursor_bytes(&in, cursor_unsigned(&body, 4));
	else if (record->type == PERF_AUX_TRACE)
		cursor_bytes(&in, cursor_unsigned(&body, 8));
	if (in.bad)
		return PERF_STOP_CUT;
	*from = in;
	return PERF_STOP_NONE;
}

#ifdef HAVE_ZSTD
/* All compressed records are pieces of one zstd stream, and a record can straddle two of them. */
static enum perf_stop unpack_more(struct perf_stream *stream)
{
	byte_buffer *plain = &stream->plain;

	if (!stream->zstd && !(stream->zstd = ZSTD_createDStream()))
		out_of_memory();
	plain->count -= stream->plain_used;
	if (plain->count > UINT16_MAX)
		return PERF_STOP_BAD_ZSTD;
	if (plain->count)
		memmove(plain->at, plain->at + stream->plain_used, plain->count);
	stream->plain_used = 0;

	ZSTD_inBuffer from = { stream->packed.data, stream->packed.size, 0 };
	ZSTD_outBuffer to = { buffer_reserve(plain, UNPACK_STEP), UNPACK_STEP, 0 };

	if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &to, &from)))
		return PERF_STOP_BAD_ZSTD;
	plain->count += to.pos;
	if (from.pos)
		stream->packed =
			(struct bytes){ stream->packed.data + from.pos, from.size - from.pos };
	stream->may_yield_more = stream->packed.size || to.pos == to.size;
	return PERF_STOP_NONE;
}
#else
static enum perf_stop unpack_more(struct perf_stream *stream UNUSED)
{
	return PERF_STOP_NO_ZSTD;
}
#endif

static bool next_unpacked(struct perf_stream *stream, struct perf_record *record)
{
	while (!stream->stop) {
		struct cursor in = { .bytes = { stream->plain.at, stream->plain.count },
				     .offset = stream->plain_used };
		const enum perf_stop stop = take_record(&in, record);

		stream->plain_used = in.offset;
		if (!stop)
			return true;
		if (stop == PERF_STOP_CUT && !stream->may_yield_more)
			break;
		stream->stop = stop == PERF_STOP_CUT ? unpack_more(stream) : PERF_STOP_BAD_ZSTD;
	}
	return false;
}

/* Returns false if the record is not a compressed one. */
static bool begin_unpacking(struct perf_stream *stream, const struct perf_record *record)
{
	struct cursor body = { .bytes = record->body };

	if (record->type != PERF_COMPRESSED && record->type != PERF_COMPRESSED_PADDED)
		return false;
	stream->packed = record->type == PERF_COMPRESSED
				 ? record->body
				 : cursor_bytes(&body, cursor_unsigned(&body, 8));
	stream->may_yield_more = stream->packed.size;
	stream->stop = body.bad ? PERF_STOP_BAD_ZSTD : PERF_STOP_NONE;
	return true;
}

/* Records that wait for their turn are read once more, so each release reaches well back. */
static void release_behind(struct perf_stream *stream)
{
	const uint8_t *data = stream->in.bytes.data;
	const size_t at = stream->in.offset;

	file_forget(stream->file, data + at - MIN(at, RELEASE_REACH), data + at);
	stream->released_at = at;
}

/* Samples with stack copies are all about as long, and only their two ends are read at first. */
static void fetch_ahead(const struct cursor *in, size_t record_size)
{
	const size_t ahead = RECORDS_AHEAD * record_size;

	if (record_size < FETCHED_BYTES || cursor_remaining(in) < ahead + FETCHED_BYTES)
		return;
	for (size_t i = 0; i < FETCHED_BYTES; i += CACHE_LINE)
		__builtin_prefetch(in->bytes.data + in->offset + ahead - CACHE_LINE + i);
}

bool perf_stream_next(struct perf_stream *stream, struct perf_record *record)
{
	for (;;) {
		stream->is_unpacked = next_unpacked(stream, record);
		if (stream->is_unpacked || stream->stop)
			return stream->is_unpacked;
		if (!cursor_remaining(&stream->in)) {
			if (stream->plain_used < stream->plain.count)
				stream->stop = PERF_STOP_CUT;
			return false;
		}
		if (stream->in.offset - stream->released_at >= RELEASE_STEP)
			release_behind(stream);
		stream->record_at = stream->in.offset;
		stream->stop = take_record(&stream->in, record);
		fetch_ahead(&stream->in, stream->in.offset - stream->record_at);
		if (stream->stop || !begin_unpacking(stream, record))
			return !stream->stop;
	}
}

void perf_stream_deinit(struct perf_stream *stream)
{
	release_behind(stream);
#ifdef HAVE_ZSTD
	ZSTD_freeDStream(stream->zstd);
#endif
	RELEASE(stream->plain);
}
