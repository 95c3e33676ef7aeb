/* The recorder's names for the kernel, on made-up copies of /proc/kallsyms and /proc/modules. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/sys.h"
#include "kernel.h"
#include "recorder/kernel_symbols.h"
#include "runtime/allocate.h"
#include "shared/outside_records.h"
#include "unit.h"

#define CORE                                                                                       \
	"00000000 t __vectors_start\n00001004 t vector_rst\n"                                      \
	"c0008000 T _stext\nc0008000 T __entry_text_start\n"                                       \
	"c0008020 t __ret_fast_syscall\nc0008020 t ret_fast_syscall\n"                             \
	"c0008100 T __softirqentry_text_start\nc0008100 T __do_softirq\n"                          \
	"c0008200 T __softirqentry_text_end\n"                                                     \
	"c0008300 T SyS_read\nc0008300 T sys_read\nc0008300 T __se_sys_read\n"                     \
	"c00083f0 t __pfx_do_execveat_common.isra.0\nc0008400 t do_execveat_common.isra.0\n"       \
	"c0008501 T thumb_function\nc0008540 t $d\n"                                               \
	"c0008600 T mmiocpy\nc0008600 T __memcpy\nc0008600 W memcpy\n"                             \
	"c0008700 W sys_acct\nc0008700 T sys_ni_syscall\nc0008800 D _etext\n"
#define MODULE(name)                                                                               \
	"bf000100 t " name "_exit\t[" name "]\nbf000000 t $a\t[" name "]\n"                        \
	"bf000100 t cleanup_module\t[" name "]\nbf000000 t " name "_read\t[" name "]\n"            \
	"bf010000 t " name "_init\t[" name "]\n"
#define LISTED(name) name " 16384 0 - Live 0xbf000000 (O)\n"

/* The sanitizers' allocator stands in for the recorder's. */
void *allocate(size_t size)
{
	return calloc(1, size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return realloc(memory, count * size);
}

void release(void *memory)
{
	free(memory);
}

static struct kernel_symbols *symbols;
static struct journal_writer writer;
static uint8_t journal[8192];
static size_t journal_size;

static void keep(void *arg, const void *data, size_t size)
{
	(void)arg;
	CHECK(journal_size + size <= sizeof(journal));
	memcpy(journal + journal_size, data, size);
	journal_size += size;
}

static uint64_t open_with(const char *kallsyms, const char *modules)
{
	uint64_t notes = 0;

	kernel_fake_file("/kallsyms", kallsyms);
	kernel_fake_file("/modules", modules);
	kernel_fake_file("/uevent_seqnum", "1\n");
	writer = (struct journal_writer){ .sink = keep };
	kernel_symbols_close(symbols);
	symbols = kernel_symbols_open(&notes);
	return notes;
}

/* The records that a chain causes, each as "START-END NAME MODULE;". */
static const char *records_of(const uint64_t *chain, size_t depth, uint64_t time_us)
{
	static char text[2048];
	struct wire_in payload;
	struct kernel_symbol_record record;
	uint8_t type;

	*text = '\0';
	journal_size = 0;
	kernel_symbols_introduce(symbols, &writer, chain, depth, time_us);
	for (struct wire_in in = { journal, journal + journal_size, false }; in.at < in.end;) {
		CHECK_EQUAL(wire_get_record(&in, &type, &payload), WIRE_RECORD_OK);
		CHECK(type == RECORD_KERNEL_SYMBOL && kernel_symbol_record_get(&payload, &record));
		snprintf(text + strlen(text), sizeof(text) - strlen(text),
			 "%" PRIx64 "-%" PRIx64 " %.*s %.*s;", record.start,
			 record.start + record.size, (int)record.name.size, record.name.data,
			 (int)record.module.size, record.module.data);
	}
	return text;
}

static const char *records_at(uint64_t pc, uint64_t time_us)
{
	return records_of(&pc, 1, time_us);
}

TEST(a_kernel_function_has_its_best_name_and_its_end)
{
	CHECK_EQUAL(open_with(CORE, ""), 0);
	CHECK_TEXT(records_at(0xc0008020, 0), "c0008020-c0008100 ret_fast_syscall ;");
	CHECK_TEXT(records_at(0xc00081fe, 0), "c0008100-c0008200 __do_softirq ;");
	CHECK_TEXT(records_at(0xc0008304, 0), "c0008300-c00083f0 sys_read ;");
	CHECK_TEXT(records_at(0xc0008500, 0), "c0008500-c0008600 thumb_function ;");
	CHECK_TEXT(records_at(0xc0008604, 0), "c0008600-c0008700 memcpy ;");
	CHECK_TEXT(records_at(0xc0008704, 0), "c0008700-c0008800 sys_ni_syscall ;");
	CHECK_TEXT(records_at(0xc0008708, 0), "");
	kernel_symbols_forget_written(symbols);
	CHECK_TEXT(records_at(0xc0008708, 0), "c0008700-c0008800 sys_ni_syscall ;");
}

TEST(no_kernel_address_gets_a_neighbours_name)
{
	static const uint64_t gaps[] = { 0,          0xbf000000, 0xc0008000, 0xc0008200,
					 0xc00083f4, 0xc0008800, UINT64_MAX };

	open_with(CORE "bf000000 t bpf_prog_1234\t[bpf]\n", "");
	for (size_t i = 0; i < COUNT(gaps); i++)
		CHECK_TEXT(records_at(gaps[i], 0), "");
}

TEST(a_caller_at_a_kernel_functions_start_needs_both_neighbours)
{
	open_with(CORE, "");
	CHECK_TEXT(records_of((uint64_t[]){ 0xc0008000, 0xc0008601, 0xc0008800 }, 3, 0),
		   "c0008600-c0008700 memcpy ;c0008500-c0008600 thumb_function ;"
		   "c0008700-c0008800 sys_ni_syscall ;");
}

TEST(kernel_chains_in_interrupts_and_exec_are_told_apart)
{
	const uint64_t softirq[] = { 0xc0008604, 0xc0008110 }, exec[] = { 0xc0008604, 0xc0008500 };

	open_with(CORE, "");
	CHECK(kernel_symbols_in_interrupt(symbols, softirq, 2));
	CHECK(!kernel_symbols_in_interrupt(symbols, exec, 2));
	CHECK(kernel_symbols_in_exec(symbols, exec, 2));
	CHECK(!kernel_symbols_in_exec(symbols, softirq, 2));
}

TEST(hidden_and_missing_kernel_symbols_are_noted)
{
	CHECK_EQUAL(open_with("00000000 T _stext\n00000000 T sys_read\n00000000 T _etext\n", ""),
		    OUTSIDE_KALLSYMS_HIDDEN);
	CHECK_EQUAL(open_with(NULL, NULL), OUTSIDE_NO_KALLSYMS);
	CHECK(!symbols && !kernel_symbols_in_exec(symbols, (uint64_t[]){ 1 }, 1));
	CHECK_TEXT(records_at(0xc0008020, 0), "");
}

TEST(a_kernel_modules_functions_end_with_its_code)
{
	open_with(CORE MODULE("one"), LISTED("one"));
	CHECK_TEXT(records_at(0xbf000004, 0), "bf000000-bf000100 one_read one;");
	CHECK_TEXT(records_at(0xbf000104, 0), "bf000100-bf002000 one_exit one;");
	CHECK_TEXT(records_at(0xbf010004, 0), "");
	kernel_fake_file("/one/sections/.plt", "0xbf000180\n");
	open_with(CORE MODULE("one"), LISTED("one"));
	CHECK_TEXT(records_at(0xbf000104, 0), "bf000100-bf000180 one_exit one;");
}

TEST(kernel_modules_are_followed_as_they_come_and_go)
{
	open_with(CORE, "");
	CHECK_TEXT(records_at(0xbf000004, 0), "");
	kernel_fake_file("/kallsyms", CORE MODULE("one"));
	kernel_fake_file("/modules", LISTED("one"));
	kernel.fake_opens = 0;
	records_at(0xc0008020, SECONDS(2));
	CHECK_EQUAL(kernel.fake_opens, 0);

	/* Each sample pays for a few reads only. */
	uint64_t now = SECONDS(2);

	for (kernel.longest_read = 10; !*records_at(0xbf000004, now); now += MS(100))
		CHECK(now < SECONDS(3));
	CHECK(now > MS(2300));
	CHECK_TEXT(records_at(0xbf000104, now), "bf000100-bf002000 one_exit one;");
	kernel.longest_read = 0;

	/* An event makes it drop the old names at once, but it reads no more often. */
	kernel_fake_file("/kallsyms", CORE MODULE("two"));
	kernel_fake_file("/modules", LISTED("two"));
	kernel_fake_file("/uevent_seqnum", "3\n");
	CHECK_TEXT(records_at(0xbf000004, now + MS(100)), "bf000000-bf002000  ;");
	CHECK_TEXT(records_at(0xbf000004, now + MS(200)), "");
	CHECK_TEXT(records_at(0xbf000004, now + MS(1100)), "bf000000-bf000100 two_read two;");

	kernel_fake_file("/modules", "");
	CHECK_TEXT(records_at(0xbf000104, SECONDS(6)), "bf000000-bf002000  ;");
	CHECK_TEXT(records_at(0xbf000004, SECONDS(8)), "");
}

TEST(kernel_modules_that_change_while_they_are_read_are_read_again)
{
	open_with(CORE, "");
	kernel_fake_file("/kallsyms", CORE MODULE("one"));
	kernel_fake_file("/modules", LISTED("one"));
	CHECK_TEXT(records_at(0xbf000004, 0), "");
	kernel_fake_file("/kallsyms", CORE MODULE("two"));
	kernel_fake_file("/modules", LISTED("two"));
	CHECK_TEXT(records_at(0xbf000004, MS(10)), "");
	CHECK_TEXT(records_at(0xbf000004, SECONDS(2)), "bf000000-bf000100 two_read two;");
}

static void random_name(char *name, size_t index)
{
	const size_t length = index % 500 ? 1 + random_below(40) : KERNEL_MAX_NAME;

	for (size_t i = 0; i < length; i++)
		name[i] = "ab_c_defg_."[random_below(i ? 11 : 10)];
	name[length] = '\0';
}

TEST(every_kernel_name_of_many_is_kept_exactly)
{
	enum {
		FUNCTIONS = 12000
	};
	static char names[FUNCTIONS][KERNEL_MAX_NAME + 1], text[FUNCTIONS * 80], wanted[1024];
	static uint64_t starts[FUNCTIONS + 1] = { 0xffff800008000000 };
	char *out = text;

	for (size_t i = 0; i < FUNCTIONS; i++) {
		random_name(names[i], i);
		starts[i + 1] = starts[i] + 1 + random_below(i % 100 ? 300 : 200000);
		out += sprintf(out, "%016" PRIx64 " %c %s\n", starts[i], i % 7 ? 't' : 'd',
			       names[i]);
	}
	sprintf(out, "%016" PRIx64 " T _etext\n", starts[FUNCTIONS]);
	open_with(text, "");
	for (size_t i = 0; i < FUNCTIONS; i++) {
		snprintf(wanted, sizeof(wanted), "%" PRIx64 "-%" PRIx64 " %.512s ;", starts[i],
			 starts[i + 1], names[i]);
		CHECK_TEXT(records_at(i % 2 ? starts[i] : starts[i + 1] - 1, 0),
			   i % 7 ? wanted : "");
	}
}
