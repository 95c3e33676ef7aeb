#include "launcher/flag_table.h"

#include "runtime/start.h"

#define DIGITS "0123456789"

const struct agent_flag flags[] = {
	{ "all", 'a', NULL, NULL, NULL, "sample the whole board, with the kernel" },
	{ "pid", 'p', "PID[,PID]", DIGITS ", \n", NULL,
	  "sample running processes, with their later threads and children" },
	{ "outside", 'O', NULL, NULL, NULL,
	  "sample PROGRAM with the kernel, and load nothing into it" },
	{ "waits", WAITS, NULL, NULL, NULL,
	  "also record time off the CPU, with its stacks and who holds each\n"
	  "lock; with PROGRAM it implies --outside" },
	{ "event", 'e', "NAME", NULL, NULL,
	  "what to sample from outside: cpu-clock (the default), cycles,\n"
	  "instructions, cache-misses, branch-misses, page-faults, or a raw\n"
	  "counter such as r11" },
	{ "period", 'P', "COUNT", DIGITS, NULL,
	  "take one sample per this many events, instead of at a frequency" },
	{ "output", 'o', "FILE", NULL, "CPUPROFILE",
	  "the profile to write (default: PROGRAM.prof, or board.prof)" },
	{ "frequency", 'F', "HZ", DIGITS, "CPUPROFILE_FREQUENCY",
	  "samples per second (default: 100)" },
	{ "rate", 'r', "HZ", DIGITS, "CPUPROFILE_FREQUENCY", "the same as --frequency" },
	{ "duration", 'd', "SECONDS", DIGITS ".", "CPUPROFILE_DURATION",
	  "stop recording after this long; the program runs on" },
	{ "delay", 'D', "SECONDS", DIGITS ".", "CPUPROFILE_DELAY",
	  "start recording after this long" },
	{ "clock", 'c', "cpu|user", NULL, "CPUPROFILE_CLOCK",
	  "sample by all CPU time (the default), which can shorten a long read\n"
	  "or write; or by user time only, which interrupts no system call\n"
	  "and reports kernel time as one total" },
	{ "realtime", 'w', NULL, NULL, "CPUPROFILE_REALTIME",
	  "sample the wall clock; its signals interrupt waits (EINTR) and can\n"
	  "shorten long reads and writes, so prefer --waits" },
	{ "signal", 's', "NUMBER", DIGITS, "CPUPROFILESIGNAL",
	  "start or stop recording on this signal" },
	{ "max-size", 'm', "BYTES", DIGITS "kKmMgG", "CPUPROFILE_MAX_SIZE",
	  "start a new file at this size, such as 512K" },
	{ "max-files", 'n', "COUNT", DIGITS, "CPUPROFILE_MAX_FILES",
	  "how many files to keep (default: 2)" },
	{ "sync", 'S', "SECONDS", DIGITS ".", "CPUPROFILE_SYNC",
	  "sync the profile to disk this often" },
	{ "heap", 'H', "PREFIX", NULL, "HEAPPROFILE",
	  "profile the heap, into PREFIX.0001.heap and so on" },
	{ "heap-sample", 'B', "BYTES", DIGITS "kKmMgG", "HEAP_PROFILE_SAMPLE_INTERVAL",
	  "sample one allocation per this many bytes, such as 512K" },
	{ "heap-every", 'T', "SECONDS", DIGITS ".", "HEAP_PROFILE_TIME_INTERVAL",
	  "dump the heap this often" },
	{ "heap-signal", 'G', "NUMBER", DIGITS, "HEAPPROFILESIGNAL",
	  "dump the heap on this signal" },
	{ "heap-mmap", HEAP_MMAP, NULL, NULL, "HEAP_PROFILE_MMAP",
	  "also count the program's own anonymous mmap calls" },
	{ "leaks", 'L', NULL, NULL, "HEAPCHECK",
	  "check for leaks at exit, and exit 1 if there are any" },
	{ "guard", GUARD, "N", DIGITS, "HEAP_GUARD",
	  "put one allocation in N between guard pages, to catch overflows\n"
	  "and uses after free" },
	{ "guard-slots", GUARD_SLOTS, "COUNT", DIGITS, "HEAP_GUARD_SLOTS",
	  "how many allocations can be guarded at once" },
	{ "backtrace", BACKTRACE, NULL, NULL, NULL,
	  "with --pid: write every thread's stack, now, to NAME.backtrace" },
	{ "catch-crashes", CATCH_CRASHES, "DIR", NULL, NULL,
	  "make each crash on the board leave a small DIR/NAME.PID.crash;\n"
	  "--max-files and --max-size cap DIR (default: 100 and 2M)" },
	{ "help", 'h', NULL, NULL, "", "print this" },
	{ "version", 'V', NULL, NULL, "", "print the version" },
};

const size_t flag_count = COUNT(flags);
_Static_assert(COUNT(flags) <= MOST_FLAGS, "the parser keeps a value for each");
