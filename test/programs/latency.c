/*
 * latency MILLISECONDS: a server whose requests are slow while it uses almost no CPU. `lookup`
 * waits for `db` while `writer` is in `flush_journal`, and `read_config` waits for `cfg` while
 * `retry` sleeps in `backoff`. It prints what wait_truth.h describes.
 */
#include "wait_truth.h"

static pthread_mutex_t db = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t cfg = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_over;

NOINLINE static void flush_journal(int journal)
{
	static char entries[256 << 10];
	nanoseconds taken = TAKE(&db, "flush_journal");

	/* A file in memory takes no time to flush, so go on for as long as a slow disk would. */
	do {
		expect(pwrite(journal, entries, sizeof(entries), 0), sizeof(entries));
		expect(fsync(journal), 0);
	} while (now() - taken < 8 * MS);
	give_back(&db, "db", taken);
}

NOINLINE static void backoff(void)
{
	nanoseconds taken = TAKE(&cfg, "backoff_lock");

	TIMED("backoff", REST(100 * MS));
	give_back(&cfg, "cfg", taken);
}

NOINLINE static void compute(void)
{
	count_to(50000);
}

NOINLINE static void lookup(void)
{
	nanoseconds taken = TAKE(&db, "lookup");

	compute();
	give_back(&db, "db", taken);
}

NOINLINE static void read_config(void)
{
	give_back(&cfg, "cfg", TAKE(&cfg, "read_config"));
}

NOINLINE static void writer(void *unused __attribute__((unused)))
{
	int journal = scratch_file();

	while (!is_over) {
		flush_journal(journal);
		TIMED("writer", rest(5 * MS));
	}
}

NOINLINE static void retry(void *unused __attribute__((unused)))
{
	while (!is_over) {
		backoff();
		TIMED("retry", rest(100 * MS));
	}
}

NOINLINE static void request(void *unused __attribute__((unused)))
{
	while (!is_over) {
		lookup();
		read_config();
		TIMED("request", rest(2 * MS));
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	begin_account();
	start_thread("writer", writer, NULL);
	start_thread("retry", retry, NULL);
	start_thread("request", request, NULL);
	start_thread("request", request, NULL);
	TIMED("main", rest(number(argv[1]) * MS));
	is_over = 1;
	join_all();
	print_account();
	return 0;
}
