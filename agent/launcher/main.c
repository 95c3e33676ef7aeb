/* crossprof-agent: one static file that profiles a program, a running process or the whole board.
 */
#include "core/text.h"
#include "launcher/catch_crashes.h"
#include "launcher/flags.h"
#include "launcher/outside.h"
#include "launcher/preload.h"
#include "launcher/program.h"
#include "recorder/crash_handler.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/system.h"
#include "runtime/variables.h"

int runtime_main(char **words)
{
	const char *crash = *words && words[1] ? text_after(words[1], CRASH_HANDLER_FLAG) : NULL;

	if (crash)
		return crash_handle(crash, words[2]);

	char **inherited = environ;
	const struct plan plan = flags_parse(words);
	const bool wanted[PROFILERS] = { plan.cpu, plan.heap || plan.leaks || plan.guard };
	char path[SYS_PATH_MAX] = "";

	if (plan.crash_directory)
		return catch_crashes(&plan);
	if (plan.backtrace)
		return outside_backtrace(&plan);
	if (plan.program && !program_find(*plan.program, path, sizeof(path))) {
		say("%s: no such program", *plan.program);
		return EXIT_NOT_FOUND;
	}
	if (plan.outside)
		return outside_record(&plan, path, inherited, NULL);

	const struct program_verdict verdict = program_inspect(path, wanted);

	if (verdict.needs_root && sys_uid() && !plan.needs_library) {
		say("%s %s, so only root can sample it. %s.", path, verdict.obstacle,
		    verdict.remedy);
		return EXIT_OWN_FAILURE;
	}
	if (verdict.obstacle && !plan.needs_library)
		return outside_record(&plan, path, inherited, &verdict);
	if (verdict.obstacle) {
		say("%s %s, so --%s cannot work. %s.", path, verdict.obstacle, plan.needs_library,
		    verdict.remedy);
		return EXIT_OWN_FAILURE;
	}
	if (!verdict.has_agent)
		preload_provide(wanted);
	if (plan.cpu)
		preload_choose_output("CPUPROFILE", path, ".prof", "");
	if (plan.heap)
		preload_choose_output("HEAPPROFILE", path, "", ".0001.heap and so on");
	return program_exec(path, plan.program, environ);
}
