#include "base/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#ifdef HAVE_DEFLATE
#include <libdeflate.h>
#endif
#ifdef HAVE_LZMA
#include <lzma.h>
#endif
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#include "base/lines.h"

#define CHUNK (1 << 18)
#define XZ_MEMORY (256 << 20)
#define EITHER_HEADER 32

struct outlet {
	byte_buffer *buffer;
	size_t limit;
	piece_taker *take; /* If it is set, it empties the buffer. */
	void *arg;
	bool is_closed;
};

static bool wants_more(struct outlet *outlet)
{
	byte_buffer *buffer = outlet->buffer;

	if (outlet->take && buffer->count && !outlet->is_closed) {
		outlet->is_closed =
			!outlet->take(outlet->arg, (struct bytes){ buffer->at, buffer->count });
		buffer->count = 0;
	}
	return !outlet->is_closed && buffer->count <= outlet->limit;
}

static bool decompress_zlib(struct bytes in, struct outlet *outlet)
{
	byte_buffer *out = outlet->buffer;
	z_stream stream = { .next_in = in.data };
	int status = inflateInit2(&stream, MAX_WBITS + EITHER_HEADER);

	while (status == Z_OK && wants_more(outlet)) {
		stream.avail_in = (uInt)MIN((size_t)(in.data + in.size - stream.next_in), CHUNK);
		stream.next_out = buffer_reserve(out, CHUNK);
		stream.avail_out = CHUNK;
		status = inflate(&stream, Z_NO_FLUSH);
		out->count += CHUNK - stream.avail_out;

		const struct bytes rest = { stream.next_in,
					    (size_t)(in.data + in.size - stream.next_in) };

		/* A gzip file can have several members, as when it was compressed in parallel. */
		if (status == Z_STREAM_END && bytes_start_with(rest, GZIP_MAGIC))
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

#ifdef HAVE_ZSTD
static bool decompress_zstd(struct bytes in, struct outlet *outlet)
{
	byte_buffer *out = outlet->buffer;
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer from = { in.data, in.size, 0 };
	size_t status = 1;

	for (bool moved = stream; moved && wants_more(outlet);) {
		ZSTD_outBuffer to = { buffer_reserve(out, CHUNK), CHUNK, 0 };

		status = ZSTD_decompressStream(stream, &to, &from);
		out->count += to.pos;
		moved = !ZSTD_isError(status) && (from.pos < from.size || (status && to.pos));
	}
	ZSTD_freeDStream(stream);
	return status == 0;
}
#endif

#ifdef HAVE_LZMA
static bool decompress_xz(struct bytes in, struct outlet *outlet)
{
	byte_buffer *out = outlet->buffer;
	lzma_stream stream = { .next_in = in.data, .avail_in = in.size };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY, 0);

	while (status == LZMA_OK && wants_more(outlet)) {
		stream.next_out = buffer_reserve(out, CHUNK);
		stream.avail_out = CHUNK;
		status = lzma_code(&stream, LZMA_FINISH);
		out->count += CHUNK - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}
#endif

static bool decompress_to(enum compression compression, struct bytes in, struct outlet *outlet,
			  struct error *err)
{
	static const struct {
		const char *name, *package;
		bool (*run)(struct bytes in, struct outlet *outlet);
	} methods[] = {
		[COMPRESSION_ZLIB] = { "zlib", "zlib1g-dev", decompress_zlib },
#ifdef HAVE_ZSTD
		[COMPRESSION_ZSTD] = { "zstd", "libzstd-dev", decompress_zstd },
#else
		[COMPRESSION_ZSTD] = { "zstd", "libzstd-dev", NULL },
#endif
#ifdef HAVE_LZMA
		[COMPRESSION_XZ] = { "xz", "liblzma-dev", decompress_xz },
#else
		[COMPRESSION_XZ] = { "xz", "liblzma-dev", NULL },
#endif
	};

	if (!methods[compression].run)
		return fail(err, "it is compressed with %s; install %s and build crossprof again",
			    methods[compression].name, methods[compression].package);
	if (in.size && methods[compression].run(in, outlet))
		return true;
	if (outlet->buffer->count > outlet->limit)
		return fail(err,
			    "it decompresses to more than %zu MiB, which is the limit for its size",
			    decompress_limit(in.size) >> 20);
	return fail(err, "its %s data is cut short or damaged", methods[compression].name);
}

bool decompress(enum compression compression, struct bytes in, byte_buffer *out, struct error *err)
{
	struct outlet outlet = { .buffer = out, .limit = out->count + decompress_limit(in.size) };

	return decompress_to(compression, in, &outlet, err);
}

bool decompress_in_pieces(enum compression compression, struct bytes in, piece_taker *take,
			  void *arg, struct error *err)
{
	byte_buffer piece = { 0 };
	struct outlet outlet = { .buffer = &piece, .limit = SIZE_MAX, .take = take, .arg = arg };
	const bool is_whole = decompress_to(compression, in, &outlet, err);

	wants_more(&outlet);
	RELEASE(piece);
	return is_whole;
}

bool compression_of(struct bytes contents, enum compression *compression)
{
	static const char *const magics[] = { [COMPRESSION_ZLIB] = GZIP_MAGIC,
					      [COMPRESSION_ZSTD] = "\x28\xb5\x2f\xfd",
					      [COMPRESSION_XZ] = "\3757zXZ" };

	for (*compression = 0; *compression < COUNT_OF(magics); ++*compression)
		if (bytes_start_with(contents, magics[*compression]))
			return true;
	return false;
}

void decompress_start(struct bytes contents, piece_taker *take, void *arg)
{
	enum compression compression;
	struct error ignored;

	if (compression_of(contents, &compression))
		decompress_in_pieces(compression, contents, take, arg, &ignored);
	else
		take(arg, contents);
}

/* libdeflate is about three times as fast as zlib, but yields nothing from damaged data. */
static bool decompress_at_once(struct bytes in UNUSED, size_t size UNUSED, byte_buffer *out UNUSED)
{
#ifdef HAVE_DEFLATE
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	bool whole = state && libdeflate_zlib_decompress(state, in.data, in.size, out->at, size,
							 NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	out->count = whole ? size : 0;
	return whole;
#else
	return false;
#endif
}

bool decompress_sized(enum compression compression, struct bytes in, uint64_t size,
		      byte_buffer *out, struct error *err)
{
	if (size > decompress_limit(in.size))
		return fail(err,
			    "it decompresses to more than %zu MiB, which is the limit for its size",
			    decompress_limit(in.size) >> 20);
	buffer_reserve(out, (size_t)size + CHUNK);
	return (compression == COMPRESSION_ZLIB && decompress_at_once(in, (size_t)size, out)) ||
	       decompress(compression, in, out, err);
}

void compress_gzip(FILE *out, struct bytes plain)
{
	z_stream stream = { .next_in = (Bytef *)plain.data };
	uint8_t compressed[1 << 14];

	/* 16 more window bits ask for gzip's header. Only a lack of memory makes this fail. */
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	for (int status = Z_OK; status == Z_OK;) {
		size_t left = plain.size - (size_t)(stream.next_in - plain.data);

		stream.avail_in = (uInt)MIN(left, UINT32_MAX);
		stream.next_out = compressed;
		stream.avail_out = sizeof(compressed);
		status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
		fwrite(compressed, 1, sizeof(compressed) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

uint32_t crc32_of(struct bytes bytes)
{
#ifdef HAVE_DEFLATE
	return libdeflate_crc32(0, bytes.data, bytes.size);
#else
	return (uint32_t)crc32_z(0, bytes.data, bytes.size);
#endif
}
