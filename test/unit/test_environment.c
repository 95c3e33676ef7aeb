#include <stdlib.h>

#include "core/environment.h"
#include "fakes.h"
#include "unit.h"

#define FALLBACK 77
#define REFUSED UINT64_MAX

struct example {
	const char *text;
	uint64_t value;
};

static void set(const char *text)
{
	CHECK(!setenv("SETTING", text, 1));
	*logged_line = '\0';
}

/* A refused value gives the fallback and a line of log, and any other gives no line. */
static void check_example(const struct example *example, uint64_t got, uint64_t fallback)
{
	const bool refused = example->value == REFUSED;

	if (got != (refused ? fallback : example->value) || refused != !!*logged_line)
		FAIL("\"%s\" gave %llu and \"%s\"", example->text, (unsigned long long)got,
		     logged_line);
}

TEST(environment_reads_sizes)
{
	static const struct example examples[] = {
		{ "", FALLBACK },
		{ "0", 0 },
		{ "010", 10 },
		{ "1073741824", 1073741824 },
		{ "4294967295", 4294967295 },
		{ "4294967296", 4294967296 },
		{ "9999999999", 9999999999 },
		{ "9223372036854775807", INT64_MAX },
		{ "0x1F", 31 },
		{ "0x100000000", 4294967296 },
		{ "2k", 2048 },
		{ "3M", 3145728 },
		{ "5G", 5368709120 },
		{ "0x10K", 16384 },
		{ "9223372036854775808", REFUSED },
		{ "18446744073709551617", REFUSED },
		{ "0x10000000000000001", REFUSED },
		{ "17179869185G", REFUSED },
		{ "-1", REFUSED },
		{ " 1", REFUSED },
		{ "1 ", REFUSED },
		{ "1.5M", REFUSED },
		{ "1KB", REFUSED },
		{ "1T", REFUSED },
		{ "K", REFUSED },
		{ "0x", REFUSED },
		{ "12ab", REFUSED },
	};

	for (const struct example *at = examples; at < examples + COUNT(examples); at++) {
		set(at->text);
		check_example(at, environment_size("SETTING", 0, ENVIRONMENT_ANY_SIZE, FALLBACK),
			      FALLBACK);
	}
}

TEST(environment_holds_numbers_to_their_range)
{
	static const struct example examples[] = {
		{ "8", 8 },
		{ "1K", 1024 },
		{ "7", REFUSED },
		{ "1025", REFUSED },
		{ "4294967304", REFUSED },
	};

	for (const struct example *at = examples; at < examples + COUNT(examples); at++) {
		set(at->text);
		check_example(at, environment_number("SETTING", 8, 1024, FALLBACK), FALLBACK);
	}
	CHECK_TEXT(logged_line,
		   "SETTING=4294967304 is ignored: it takes a whole number from 8 to 1024");
}

TEST(environment_reads_durations)
{
	static const struct example examples[] = {
		{ "", 0 },
		{ "30", 30000000 },
		{ "0.5", 500000 },
		{ ".25", 250000 },
		{ "2.", 2000000 },
		{ "1.0000019", 1000001 },
		{ "4295", 4295000000 },
		{ "999999999", 999999999000000 },
		{ "4294967297", REFUSED },
		{ "-1", REFUSED },
		{ "5s", REFUSED },
		{ "1.2.3", REFUSED },
		{ "1,5", REFUSED },
	};

	for (const struct example *at = examples; at < examples + COUNT(examples); at++) {
		set(at->text);
		check_example(at, environment_duration("SETTING"), 0);
	}
}

TEST(environment_matches_whole_names)
{
	CHECK(!clearenv() && !environment_get("NAME"));
	CHECK(!setenv("NAME_TOO", "1", 1) && !setenv("NAM", "2", 1) && !environment_get("NAME"));
	CHECK(!setenv("NAME", "a=b", 1));
	CHECK_TEXT(environment_get("NAME"), "a=b");
}

TEST(environment_makes_child_programs_add_their_pid)
{
	char name[32];
	bool add_pid;

	for (int user_said_no = 0; user_said_no < 2; user_said_no++) {
		CHECK(!clearenv() && !environment_output("OUT", name, sizeof(name), &add_pid));
		CHECK(!setenv("OUT", "file", 1) &&
		      (!user_said_no || !setenv("OUT_USE_PID", "0", 1)));
		CHECK(environment_output("OUT", name, sizeof(name), &add_pid) && !add_pid);
		CHECK_TEXT(name, "file");
		CHECK_TEXT(getenv("OUT_USE_PID"), user_said_no ? "0" : "1");
		CHECK(environment_output("OUT", name, sizeof(name), &add_pid) && add_pid);
	}
}

TEST(environment_names_a_file_after_the_rank)
{
	char name[32];
	bool add_pid;

	CHECK(!clearenv() && !setenv("OUT", "file", 1) && !setenv("SLURM_JOB_ID", "9", 1));
	CHECK(environment_output("OUT", name, sizeof(name), &add_pid) && add_pid);
	CHECK(!setenv("SLURM_PROCID", "3", 1));
	CHECK(environment_output("OUT", name, sizeof(name), &add_pid) && !add_pid);
	CHECK_TEXT(name, "file.slurmid-3");
	CHECK(!setenv("PMIX_RANK", "4", 1));
	CHECK(environment_output("OUT", name, sizeof(name), &add_pid));
	CHECK_TEXT(name, "file.rank-4");
}
