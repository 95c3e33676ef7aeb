#include "addr2line/log_frames.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "shared/format.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define BUILD_ID "(BuildId: "

/* Part of a line. */
struct piece {
	const char *start, *end;
};

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, BLANKS);
}

static struct piece trimmed(const char *start, const char *end)
{
	while (start < end && isblank((unsigned char)*start))
		start++;
	while (end > start && isblank((unsigned char)end[-1]))
		end--;
	return (struct piece){ start, end };
}

/* Null if it is empty, or is one of the words that logs have for "not known". */
static const char *known(struct pool *pool, const char *start, const char *end)
{
	static const char *const unknown[] = { "", "??", "n/a", "(unknown)" };
	const struct piece piece = trimmed(start, end);
	const char *text = pool_intern_bytes(pool, piece.start, (size_t)(piece.end - piece.start));

	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		if (strcmp(text, unknown[i]) == 0)
			return NULL;
	return text;
}

static const char *word_before(const char *line, const char *end)
{
	while (end > line && !isblank((unsigned char)end[-1]))
		end--;
	return end;
}

/* Finds `word` at the start of the line or after a blank, and returns what follows it. */
static const char *after_word(const char *line, const char *from, const char *word)
{
	for (const char *at = from; (at = strstr(at, word)); at++)
		if (at == line || isblank((unsigned char)at[-1]))
			return at + strlen(word);
	return NULL;
}

/* Reads a number that is a word of its own. Returns what follows it, or null. */
static const char *take_hex(const char *at, uint64_t *number)
{
	char *end;

	*number = strtoull(at, &end, 16);
	return isxdigit((unsigned char)*at) && !isalnum((unsigned char)*end) ? end : NULL;
}

static const char *take_address(const char *at, uint64_t *address)
{
	return starts_with(at, "0x") ? take_hex(at, address) : NULL;
}

/* Takes a last (BuildId: HEX), and returns where the line ends without it. */
static const char *take_build_id(const char *at, struct pool *pool, struct address_query *query)
{
	const char *mark = strstr(at, BUILD_ID), *hex = mark ? mark + strlen(BUILD_ID) : NULL;
	uint8_t id[JOURNAL_MAX_BUILD_ID];

	if (!mark)
		return trimmed(at, at + strlen(at)).end;

	const size_t digits = strspn(hex, HEX_DIGITS);
	const size_t size =
		hex[digits] == ')' ? hex_parse(pool_intern_bytes(pool, hex, digits), id, sizeof(id))
				   : 0;

	query->build_id = (struct bytes){ pool_intern_bytes(pool, id, size), size };
	return trimmed(at, mark).end;
}

/* Android: pc OFFSET  PATH (offset 0x1000) (SYMBOL+12) (BuildId: HEX). The offset is a link-time
 * address, already moved back into the call. Android 9 has the (offset) before the path. */
static void parse_android(const char *at, struct pool *pool, struct address_query *query)
{
	at = take_hex(skip_blanks(at), &query->offset);
	if (at && starts_with(skip_blanks(at), "(offset "))
		at = strchr(at, ')') ? strchr(at, ')') + 1 : NULL;
	if (!at)
		return;

	const char *path = skip_blanks(at), *end = take_build_id(path, pool, query);
	const char *remark = strstr(path, " (");

	end = remark && remark < end ? remark : end;

	/* A library inside an archive is base.apk!libfoo.so. */
	const char *member = memrchr(path, '!', (size_t)(end - path));

	query->module = known(pool, member ? member + 1 : path, end);
	if (query->module && !strchr("<[", *query->module))
		query->kind = QUERY_LINKED;
}

/* Finds the (MODULE+0xOFFSET) or (MODULE + 0xOFFSET) with which a piece ends. */
static bool parse_place(struct piece piece, struct pool *pool, struct address_query *query)
{
	const size_t size = (size_t)(piece.end - piece.start);
	const char *plus = memrchr(piece.start, '+', size);
	const char *open = plus ? memrchr(piece.start, '(', (size_t)(plus - piece.start)) : NULL;
	uint64_t offset;
	const char *close = open ? take_address(skip_blanks(plus + 1), &offset) : NULL;

	if (!close || *close != ')' || close + 1 != piece.end)
		return false;
	query->module = known(pool, open + 1, plus);
	query->offset = offset;
	/* The sanitizers have already moved the offset back into the call. systemd has not. */
	query->kind = !query->module   ? QUERY_NOTHING
		      : plus[1] == ' ' ? QUERY_FROM_START
				       : QUERY_LINKED;
	query->is_from_backtrace &= query->kind == QUERY_FROM_START;
	return true;
}

/* gdb: in FUNCTION (ARGUMENTS) from LIBRARY. A sanitizer that has found the line starts so too,
 * but has no arguments, and has moved the address back into the call. */
static void parse_gdb(struct piece piece, struct pool *pool, struct address_query *query)
{
	const char *arguments = strstr(piece.start, " ("), *from = NULL;

	query->is_from_backtrace &= arguments != NULL;
	if (!arguments)
		return;
	query->function = known(pool, piece.start, arguments);
	for (const char *at = arguments; (at = strstr(at, ") from ")); at++)
		from = at + strlen(") from ");
	if (from && !strchr(from, '"'))
		query->module =
			known(pool, starts_with(from, "target:") ? strchr(from, ':') + 1 : from,
			      MAX(from, piece.end));
}

/* What follows the run-time address of a numbered frame. */
static void parse_addressed(const char *at, struct pool *pool, struct address_query *query)
{
	const struct piece piece = trimmed(at, take_build_id(at, pool, query));
	const char *open = memrchr(piece.start, '(', (size_t)(piece.end - piece.start));

	query->kind = QUERY_RUN_TIME;
	query->is_from_backtrace = query->number != 0;
	if (parse_place(piece, pool, query))
		return;
	if (starts_with(piece.start, "in ")) {
		parse_gdb((struct piece){ piece.start + strlen("in"), piece.end }, pool, query);
	} else if (open && open > piece.start && open[-1] == ' ' && piece.end[-1] == ')') {
		/* Before version 244, systemd gave no offset: FUNCTION (MODULE). */
		query->function = known(pool, piece.start, open);
		query->module = known(pool, open + 1, piece.end - 1);
	}
}

/* #NUMBER, and then an address. gdb gives an inlined call none, but it is a frame all the same. */
static bool parse_numbered(const char *line, struct pool *pool, struct address_query *query)
{
	/* A crash handler may number glibc's lines, which say more than their address does. */
	if (ends_with(line, "]") && strstr(line, "[0x"))
		return false;
	for (const char *at = line; (at = after_word(line, at, "#"));) {
		char *end;

		query->number = strtoull(at, &end, 10);
		if (!isdigit((unsigned char)*at) || !isblank((unsigned char)*end))
			continue;

		const char *next = skip_blanks(end), *rest = take_address(next, &query->offset);

		query->is_signal_handler = starts_with(next, "<signal handler called>");
		if (starts_with(next, "pc "))
			parse_android(next + strlen("pc"), pool, query);
		else if (rest)
			parse_addressed(rest, pool, query);
		else if (!query->is_signal_handler && !strstr(next, ") at "))
			continue;
		return true;
	}
	return false;
}

/* Where gdb says that the program stopped: 0xADDRESS in FUNCTION (). */
static bool parse_stop(const char *line, struct pool *pool, struct address_query *query)
{
	const char *rest = take_address(line, &query->offset);

	if (!rest || !starts_with(rest, " in ") || !strstr(rest, " ("))
		return false;
	query->number = 0;
	parse_addressed(rest, pool, query);
	return true;
}

/* Prose has "@ 0x1234" too. A frame is indented or padded, unless syslog has trimmed it. */
static bool starts_frame(struct piece before, const char *address)
{
	const ptrdiff_t size = before.end - before.start;

	return !size || address - before.end >= (ptrdiff_t)strlen("    @ ") ||
	       (size > 1 && starts_with(before.end - 2, "]:")) ||
	       (strchr(":]", before.end[-1]) && *address == ' ');
}

/* glog and Abseil: @ 0xADDRESS FUNCTION, with PC: before the first. Abseil puts the frame's size
 * before the function. */
static bool parse_glog(const char *line, struct pool *pool, struct address_query *query)
{
	const char *at = after_word(line, line, "@ ");
	const struct piece before = trimmed(line, at ? at - strlen("@ ") : line);
	const char *rest = at ? take_address(skip_blanks(at), &query->offset) : NULL;
	const bool is_pc = before.end - before.start >= 3 && starts_with(before.end - 3, "PC:");

	if (!rest || (*rest && !isblank((unsigned char)*rest)) ||
	    !(is_pc || starts_frame(before, at)))
		return false;
	rest = skip_blanks(rest);
	rest += starts_with(rest, "(unknown) ") ? strlen("(unknown)") : strspn(rest, "0123456789");
	query->kind = QUERY_RUN_TIME;
	query->number = is_pc ? 0 : UNNUMBERED;
	query->is_from_backtrace = !is_pc;
	query->function = known(pool, rest, rest + strlen(rest));
	return true;
}

/* glibc: PATH(SYMBOL+0xOFFSET)[0xADDRESS]. With no symbol, the offset is a link-time address. With
 * no offset either, or no path, only the run-time address is left. */
static bool parse_glibc(const char *line, struct pool *pool, struct address_query *query)
{
	const char *bracket = strrchr(line, '[');
	const char *close = bracket ? take_address(bracket + 1, &query->offset) : NULL;

	if (!close || *close != ']')
		return false;

	const char *end = trimmed(line, bracket).end;
	const char *open =
		end > line && end[-1] == ')' ? memrchr(line, '(', (size_t)(end - line)) : NULL;
	const char *sign = open ? strpbrk(open, "+-") : NULL;
	const char *path = word_before(line, open ? open : end);
	uint64_t offset;

	query->is_from_backtrace = true;
	query->kind = QUERY_RUN_TIME;
	/* A static program has no path, so only a log's prefix may come before the address. */
	if (end == line || (end - line > 1 && starts_with(end - 2, "]:")))
		return true;
	query->module = known(pool, path, open ? open : end);
	if (sign && sign < end && take_address(sign + 1, &offset)) {
		query->kind = QUERY_LINKED;
		query->symbol = known(pool, open + 1, sign);
		query->offset = *sign == '-' ? -offset : offset;
	} else if (open ? open + 2 != end
			: end != bracket && !memchr(path, '/', (size_t)(end - path))) {
		return false;
	}
	return query->module;
}

/* The sanitizers' summary line names a frame without numbering it. */
static bool parse_summary(const char *line, struct pool *pool, struct address_query *query)
{
	const char *plus = strstr(line, "+0x"), *close = plus ? strchr(plus, ')') : NULL;

	take_build_id(line, pool, query);
	return close && parse_place((struct piece){ line, close + 1 }, pool, query);
}

/* The registers that the kernel prints when a signal kills a process. */
static bool parse_kernel(const char *line, struct pool *pool, struct address_query *query)
{
	static const struct {
		const char *word, *after;
		bool is_return;
	} forms[] = { { "PC is at ", "", false }, { "LR is at ", "", true },
		      { "pc : [<", ">]", false }, { "pc : ", "", false },
		      { "lr : ", "", true },      { "ip ", " sp ", false },
		      { "ip:", " sp:", false } };

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		const char *at = after_word(line, line, forms[i].word);
		const char *rest = at ? take_hex(at, &query->offset) : NULL;

		if (!rest || (*forms[i].after ? !starts_with(rest, forms[i].after) : *rest))
			continue;

		/* x86 names the mapping: in NAME[START+SIZE]. */
		const char *name = after_word(line, rest, "in "),
			   *end = name ? strchr(name, '[') : NULL;

		query->kind = QUERY_RUN_TIME;
		query->is_from_kernel = !end;
		query->is_from_backtrace = forms[i].is_return;
		query->number = forms[i].is_return;
		query->module = end ? known(pool, name, end) : NULL;
		return true;
	}
	return false;
}

bool log_frame_parse(const char *line, struct pool *pool, struct address_query *query)
{
	static bool (*const parsers[])(const char *, struct pool *, struct address_query *) = {
		parse_numbered, parse_stop, parse_glog, parse_glibc, parse_summary, parse_kernel,
	};

	for (size_t i = 0; i < COUNT_OF(parsers); i++) {
		*query = (struct address_query){ .is_frame = true, .number = UNNUMBERED };
		if (parsers[i](line, pool, query))
			return true;
	}
	return false;
}
