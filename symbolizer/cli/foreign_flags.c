#include "cli/foreign_flags.h"

#define CONTENTION                                                                                 \
	"it is for contention profiles. Record with crossprof-agent --waits instead. Here "        \
	"--waits "                                                                                 \
	"then gives the count and the time of each wait, and --locks who held each lock"
#define LABELS "the only labels here are threads; use --thread or --threads"
#define TLS "https uses the system's certificates. For others, fetch the profile with curl"
#define SCALING "only --normalize scales counts; use --json to work on them"
#define PRUNING "frames are left out with --hide only"

const struct foreign_flag foreign_flags[] = {
	{ "no-auto-signal-frm", NULL, "crossprof never removes a caller", true },
	{ "debug", NULL, "--verbose says what was done", true },
	{ "symbolize", "MODE", "names always come from the profile or from verified local files",
	  true },
	{ "flat", NULL, "rows are sorted by self cost unless --cum is given", true },
	{ "compact_labels", NULL, "headings are short already", true },
	{ "relative_percentages", NULL, "percentages are always of what the filters leave", true },
	{ "trim", NULL, "graphs are trimmed by --nodecount and the fractions, and 0 turns each off",
	  true },
	{ "test", NULL, "run `make test` in crossprof's source", false },
	{ "test_stride", "N", "run `make test` in crossprof's source", false },
	{ "total_delay", NULL, CONTENTION, false },
	{ "contentions", NULL, CONTENTION, false },
	{ "mean_delay", NULL, CONTENTION, false },
	{ "http", "ADDRESS",
	  "crossprof runs no server; -o FILE.html writes an HTML report with the same views",
	  false },
	{ "no_browser", NULL, "crossprof runs no server", true },
	{ "weblist", "REGEX", "--html has annotated source, and --disasm the instructions", false },
	{ "traces", NULL, "--text --stacks and --collapsed list the stacks", false },
	{ "topproto", NULL, "--json has the table, and --proto the whole profile", false },
	{ "comments", NULL, "profiles carry no comments here", false },
	{ "add_comment", "TEXT", "profiles carry no comments here", false },
	{ "eog", NULL, "--web shows the same SVG", false },
	{ "sort", "ORDER", "rows are sorted by self cost unless --cum is given", false },
	{ "granularity", "KIND", "use --functions, --lines, --files or --addresses", false },
	{ "call_tree", NULL, "--flamegraph and --html show the call tree", false },
	{ "buildid", "ID", "a build id is never overridden; see --accept-mismatch", false },
	{ "tags", NULL, LABELS, false },
	{ "tagfocus", "TAG", LABELS, false },
	{ "tagignore", "TAG", LABELS, false },
	{ "tagshow", "TAG", LABELS, false },
	{ "taghide", "TAG", LABELS, false },
	{ "tagroot", "TAG", LABELS, false },
	{ "tagleaf", "TAG", LABELS, false },
	{ "mean", NULL, SCALING, false },
	{ "divide_by", "N", SCALING, false },
	{ "show", "REGEX", PRUNING, false },
	{ "show_from", "REGEX", PRUNING, false },
	{ "prune_from", "REGEX", PRUNING, false },
	{ "intel_syntax", NULL, "--disasm uses the syntax of GNU objdump", false },
	{ "tls_cert", "FILE", TLS, false },
	{ "tls_key", "FILE", TLS, false },
	{ "tls_ca", "FILE", TLS, false },
};

const size_t foreign_flag_count = COUNT_OF(foreign_flags);

bool foreign_flag_explain(const struct foreign_flag *flag, struct notices *notices,
			  struct error *err)
{
	if (!flag->is_harmless)
		return fail(err, "pprof's --%s does not apply: %s", flag->name, flag->reason);
	notice(notices, "pprof's --%s changes nothing here: %s", flag->name, flag->reason);
	return true;
}
