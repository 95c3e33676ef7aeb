/* What a board sends to crossprof-record. */
#include "../../record/replies.h"

#include <string.h>

#include "../../record/agents.h"
#include "targets.h"

static struct bytes output_of(struct bytes input, size_t piece, struct memory_stream *stream)
{
	struct replies replies = { .mark = "MARK", .sink = memory_stream_open(stream) };

	for (size_t at = 0; at < input.size; at += piece)
		replies_take(&replies,
			     (struct bytes){ input.data + at, MIN(piece, input.size - at) });
	replies_deinit(&replies);
	return memory_stream_end(stream);
}

/* The first byte chooses the size of the pieces, on which the result must not depend. */
void fuzz_replies(struct bytes input)
{
	if (!input.size)
		return;

	struct memory_stream whole, pieces;
	const struct bytes output = output_of(input, input.size, &whole);
	const struct bytes again = output_of(input, 1 + (size_t)*input.data, &pieces);
	board_files files = { 0 };
	struct pool pool = { 0 };

	if (output.size != again.size || memcmp(output.data, again.data, output.size) != 0)
		abort();
	replies_read_files(output, &pool, &files);
	EACH (file, files)
		if (strchr(file->name, '/'))
			abort();
	abi_of_program(input);
	RELEASE(files);
	pool_deinit(&pool);
	free(whole.text);
	free(pieces.text);
}
